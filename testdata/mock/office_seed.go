package mock

import (
	"encoding/json"
	"strings"
)

// officeSeed has a table for each kind of record. The first row names the fields. A name that ends in [] is of a list
// with spaces between its items, and one that ends in ! is of a JSON value. A cell with only a dash is null.
var officeSeed = map[string]string{
	"user": `
username | name        | email             | team        | active!
ana      | Ana Reyes   | ana@example.com   | support     | true
ben      | Ben Okafor  | ben@example.com   | support     | true
chloe    | Chloe Marsh | chloe@example.com | support     | true
dev      | Dev Rao     | dev@example.com   | support     | false
elin     | Elin Berg   | elin@example.com  | engineering | true
farid    | Farid Aziz  | farid@example.com | engineering | true
gwen     | Gwen Price  | gwen@example.com  | engineering | true
hugo     | Hugo Lenz   | hugo@example.com  | sales       | true
iris     | Iris Tan    | iris@example.com  | finance     | true`,

	"contact": `
name        | email                | company       | phone          | tags[]
Maya Holt   | maya@alder.example   | Alder Foods   | +12025550101   | customer enterprise retainer
Omar Said   | omar@birch.example   | Birch Labs    | (202) 555-0102 | customer retainer
Lena Vogt   | lena@cedar.example   | Cedar Freight | 202.555.0103   | customer enterprise
Tom Ashby   | tom@dune.example     | Dune Studio   | 202-555-0104   | customer retainer
Rina Sato   | rina@elm.example     | Elm Health    | +12025550105   | customer enterprise
Paul Girard | paul@fir.example     | Fir Books     |                | customer
Sara Quinn  | sara@birch.example   | Birch Labs    | 202 555 0107   | customer
Ivan Petrov | ivan@gorse.example   | Gorse Energy  | +12025550108   | trial
Nia Brooks  | nia@hazel.example    | Hazel Travel  |                | trial
Luis Mora   | luis@ivy.example     | Ivy Legal     | +12025550110   | trial
Maya Holt   | Maya@Alder.example   |               |                | newsletter
Paul Girard | PAUL@fir.example     | Fir Books     | +12025550106   | webinar
Kit Doyle   | kit@oak.example      | Oak Games     |                | lead newsletter
Zoe Park    | zoe@birch.example    | Birch Labs    | +12025550114   | lead
Test One    | one@test.example     | Test          |                | test
Test Two    | two@test.example     | Test          |                | test`,

	"ticket": `
subject                    | status  | priority | assignee | requester          | tags[]   | updated
Cannot log in with SSO     | open    | high     | ana      | maya@alder.example | login    | 2025-03-10
Invoice shows wrong VAT    | open    | normal   | -        | omar@birch.example |          | 2025-03-14
Export to CSV times out    | open    | normal   | dev      | lena@cedar.example | export   | 2025-03-03
Add dark mode              | open    | low      | -        | tom@dune.example   | feature  | 2025-02-11
Webhook retries are slow   | pending | normal   | ben      | rina@elm.example   | api      | 2025-02-20
Refund for double charge   | solved  | high     | chloe    | paul@fir.example   | billing  | 2025-03-04
Dashboard is down          | open    | urgent   | ana      | rina@elm.example   | outage   | 2025-03-16
Change account owner       | pending | low      | dev      | sara@birch.example |          | 2025-02-25
Export to CSV times out    | open    | normal   | -        | lena@cedar.example |          | 2025-03-12
API returns 500 on upload  | open    | high     | ben      | omar@birch.example | api      | 2025-03-11
Typo on pricing page       | closed  | low      | chloe    | kit@oak.example    |          | 2025-01-15
Login link has expired     | solved  | normal   | ana      | tom@dune.example   | login    | 2025-03-06
Dashboard will not load    | open    | high     | -        | maya@alder.example | outage   | 2025-03-16
Need a copy of our invoice | pending | normal   | chloe    | lena@cedar.example |          | 2025-03-13
Calendar sync              | open    | low      | dev      | ivan@gorse.example | feature  | 2025-02-27
Charts are blank           | open    | normal   | -        | nia@hazel.example  | outage   | 2025-03-16
Cannot log in with SSO     | open    | normal   | -        | maya@alder.example |          | 2025-03-15
Raise our API rate limit   | solved  | normal   | ben      | rina@elm.example   | api      | 2025-03-14
Import skips some rows     | pending | normal   | ana      | luis@ivy.example   |          | 2025-02-18
Bulk edit                  | open    | low      | chloe    | sara@birch.example | feature  | 2025-03-05
Update billing address     | solved  | low      | dev      | omar@birch.example | billing  | 2025-02-28
Mobile app crashes         | open    | urgent   | ben      | paul@fir.example   | mobile   | 2025-03-12`,

	"comment": `
ticket_id | body                                     | public!
T-101     | Asked for the identity provider's logs.  | true
T-103     | Reproduced with more than 50,000 rows.   | false
T-105     | Could you send an example delivery?      | true
T-109     | It happens on the monthly report too.    | true
T-117     | Three more colleagues are locked out.    | true`,

	"invoice": `
contact_id | status | due_date   | total! | balance! | item
con_001    | paid   | 2025-01-31 | 2400   | 0        | Retainer, January
con_002    | sent   | 2025-01-31 | 900    | 900      | Retainer, January
con_003    | sent   | 2025-02-10 | 3150.5 | 1150.5   | Data migration
con_001    | sent   | 2025-02-28 | 2400   | 2400     | Retainer, February
con_002    | sent   | 2025-02-28 | 900    | 900      | Retainer, February
con_004    | paid   | 2025-02-28 | 600    | 0        | Retainer, February
con_005    | sent   | 2025-03-10 | 780.25 | 780.25   | Training day
con_006    | sent   | 2025-03-31 | 120    | 120      | Extra seats
con_003    | draft  | 2025-04-15 | 6200   | 6200     | Annual licence
con_005    | draft  | 2025-04-15 | 450    | 450      | Extra storage
con_006    | draft  | 2025-04-15 | 240    | 240      | Extra seats
con_007    | draft  | 2025-04-15 | 1300   | 1300     | Workshop`,

	"event": `
title            | start               | end                 | attendees[]
Support stand-up | 2025-03-18T09:00:00 | 2025-03-18T09:30:00 | ana@example.com ben@example.com chloe@example.com
Design review    | 2025-03-18T10:00:00 | 2025-03-18T11:00:00 | elin@example.com farid@example.com
Pipeline review  | 2025-03-18T13:00:00 | 2025-03-18T14:00:00 | hugo@example.com iris@example.com
Architecture     | 2025-03-19T09:00:00 | 2025-03-19T10:30:00 | elin@example.com gwen@example.com
Demo for Gorse   | 2025-03-19T11:00:00 | 2025-03-19T12:00:00 | hugo@example.com ivan@gorse.example
Handover         | 2025-03-20T10:00:00 | 2025-03-20T10:30:00 | dev@example.com ana@example.com
Demo for Hazel   | 2025-03-20T14:00:00 | 2025-03-20T15:00:00 | hugo@example.com nia@hazel.example
Sprint retro     | 2025-03-21T10:00:00 | 2025-03-21T11:00:00 | elin@example.com farid@example.com gwen@example.com
Budget check     | 2025-03-21T13:00:00 | 2025-03-21T13:30:00 | iris@example.com hugo@example.com
Backlog triage   | 2025-03-21T15:00:00 | 2025-03-21T16:00:00 | ana@example.com ben@example.com`,

	"message": `
folder | from                  | subject                     | body
inbox  | lena@cedar.example    | Bug: report totals are off  | The weekly report counts returns twice.
inbox  | news@digest.example   | This week in logistics      | Ten stories. Unsubscribe at any time.
inbox  | ap@alder.example      | Remittance advice INV-1004  | We have paid $2,400.00 for INV-1004.
inbox  | wren@larch.example    | Demo request                | I am Wren Ellis from Larch Farms. Can we see a demo?
inbox  | tom@dune.example      | Error when saving a draft   | Urgent: saving fails since this morning.
inbox  | offers@prizes.example | You are a winner            | Claim your prize now.
inbox  | ap@elm.example        | Remittance advice INV-1007  | We have paid $500.00 for INV-1007.
inbox  | abe@maple.example     | Demo request                | I am Abe Novak from Maple Tools. Is next week good?
inbox  | news@weekly.example   | Product weekly              | New releases. Unsubscribe at any time.
inbox  | pia@nettle.example    | Bug in the date picker      | It starts the week on the wrong day.
inbox  | rina@elm.example      | Thanks                      | The training went well.`,

	"channel": `
name        | topic
general     | Company news
support     | The support queue
engineering | Builds and releases
sales       | Deals
finance     | Invoices and payments`,
}

func seedOffice() *office {
	o := &office{
		Records: map[string][]record{},
		Serials: map[string]int{"ticket": 100, "invoice": 1000, "event": 200, "message": 500, "payment": 40},
	}
	for kind, table := range officeSeed {
		rows := strings.Split(strings.TrimSpace(table), "\n")
		for _, row := range rows[1:] {
			o.add(kind, seedRecord(rows[0], row))
		}
	}
	for _, ticket := range o.Records["ticket"] {
		ticket["description"] = ticket.text("requester") + " wrote: " + ticket.text("subject")
	}
	for _, invoice := range o.Records["invoice"] {
		invoice["lines"] = []record{{"description": invoice["item"], "quantity": 1, "unit_price": invoice["total"]}}
		delete(invoice, "item")
	}
	for _, message := range o.Records["message"] {
		message["to"] = "team@example.com"
	}
	return o
}

func seedRecord(header, row string) record {
	r := record{}
	cells := strings.Split(row, "|")
	for column, heading := range strings.Split(header, "|") {
		heading = strings.TrimSpace(heading)
		field := strings.TrimRight(heading, "[]!")
		cell := strings.TrimSpace(cells[column])
		switch {
		case strings.HasSuffix(heading, "[]"):
			r[field] = strings.Fields(cell)
		case strings.HasSuffix(heading, "!"):
			r[field] = json.RawMessage(cell)
		case cell == "-":
			r[field] = nil
		default:
			r[field] = cell
		}
	}
	return r
}
