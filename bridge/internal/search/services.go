package search

import (
	"strings"
	"unicode"
)

// services are well-known products that tools are written for. None is also an everyday word.
var services = set(`
	gmail outlook slack discord telegram whatsapp twilio sendgrid mailchimp webex calendly
	jira confluence asana trello clickup basecamp airtable notion todoist evernote obsidian miro figma canva
	salesforce hubspot pipedrive zendesk freshdesk intercom servicenow bamboohr docusign surveymonkey typeform
	stripe paypal quickbooks xero netsuite shopify woocommerce magento ebay etsy expensify coinbase binance
	dropbox onedrive sharepoint wordpress webflow contentful wikipedia
	twitter linkedin facebook instagram tiktok reddit youtube spotify pinterest bluesky mastodon twitch
	github gitlab bitbucket jenkins circleci sonarqube snyk launchdarkly pypi
	aws ec2 s3 cloudwatch azure gcp cloudflare vercel netlify heroku firebase supabase
	docker kubernetes kubectl k8s terraform ansible nginx okta auth0 1password
	datadog grafana prometheus splunk sentry pagerduty opsgenie kibana mixpanel
	postgres postgresql mysql sqlite mongodb redis dynamodb elasticsearch cassandra neo4j clickhouse pinecone
	bigquery snowflake redshift databricks dbt airflow kafka rabbitmq tableau looker jupyter zapier
	uber lyft airbnb doordash fedex fitbit strava zillow`)

// namesAbsentService reports whether a query names a service that no document does.
func (x *Index) namesAbsentService(query string) bool {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(query), isSeparator) {
		// A document's "GitHub" is indexed as two words.
		if services[word] && !x.has(stem(word)) && x.pieces(word) == nil {
			return true
		}
	}
	return false
}
