# The config of every sample in this folder. A sample's approvals name this destination.
servers:
  m: {command: mock, cwd: /, env: {MOCK_MODE: plain, TOKEN: "${secret:sample}"}, trust_annotations: true}
secrets: {key_file: key}
identities:
  agent: {roles: [operator]}
  lead: {roles: [reviewer]}
limits: {approval_ttl: 876000h}
