# The config of the host in compose.yaml. Add your servers and people.
state: postgres://drawbridge@database/drawbridge?sslmode=disable
serve:
  url: https://localhost # the same name as DOMAIN in .env
identities:
  agent: {roles: [operator]}
  lead: {roles: [reviewer, admin]}
