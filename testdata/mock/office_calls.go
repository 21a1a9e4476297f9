package mock

import (
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	officeToday      = "2025-03-17"
	officePageSize   = 10
	officeImportSize = 5
)

var (
	officeAddress     = regexp.MustCompile(`^[^@\s]+@[^@\s]+\.[^@\s]+$`)
	officeChannelName = regexp.MustCompile(`^[a-z0-9_-]+$`)
)

func roundToCents(amount float64) float64 {
	return math.Round(amount*100) / 100
}

func (o *office) listUsers(args record) record {
	return jsonTextResult(o.matching("user", args, "team"))
}

func (o *office) listTickets(args record) record {
	tickets := o.matching("ticket", args, "status", "priority", "assignee")
	from := 0
	if args.text("cursor") != "" {
		offset, err := strconv.ParseUint(args.text("cursor"), 10, 16)
		if err != nil {
			return refusal("Invalid cursor")
		}
		from = min(int(offset), len(tickets))
	}
	to := min(from+officePageSize, len(tickets))
	page := record{"tickets": tickets[from:to], "next_cursor": nil}
	if to < len(tickets) {
		page["next_cursor"] = strconv.Itoa(to)
	}
	return structuredResult(page)
}

func (o *office) getTicket(args record) record {
	ticket := maps.Clone(o.find("ticket", "id", args["ticket_id"]))
	if ticket == nil {
		return refusal("Ticket %s not found", args["ticket_id"])
	}
	ticket["comments"] = o.matching("comment", args, "ticket_id")
	return jsonTextResult(ticket)
}

// assignable is true if args names an active user as the assignee, or nobody.
func (o *office) assignable(args record) bool {
	return args["assignee"] == nil || o.find("user", "username", args["assignee"])["active"] == true
}

func (o *office) createTicket(args record) record {
	if !o.assignable(args) {
		return refusal("No active user named %s", args["assignee"])
	}
	ticket := record{
		"description": "",
		"status":      "open",
		"priority":    "normal",
		"assignee":    nil,
		"requester":   nil,
		"tags":        []string{},
		"updated":     officeToday,
	}
	maps.Copy(ticket, args)
	o.add("ticket", ticket)
	return proseResult("Created ticket %s", ticket["id"])
}

func (o *office) updateTicket(args record) record {
	ticket := o.find("ticket", "id", args["ticket_id"])
	switch {
	case ticket == nil:
		return refusal("Ticket %s not found", args["ticket_id"])
	case ticket["status"] == "closed":
		return refusal("Ticket %s is closed", ticket["id"])
	case !o.assignable(args):
		return refusal("No active user named %s", args["assignee"])
	}
	ticket["updated"] = officeToday
	return structuredResult(ticket.take(args, "status", "priority", "assignee", "tags"))
}

func (o *office) addTicketComment(args record) record {
	ticket := o.find("ticket", "id", args["ticket_id"])
	switch {
	case ticket == nil:
		return refusal("Ticket %s not found", args["ticket_id"])
	case ticket["status"] == "closed":
		return refusal("Ticket %s is closed", ticket["id"])
	}
	ticket["updated"] = officeToday
	comment := o.add("comment", record{"public": false}.take(args, "ticket_id", "body", "public"))
	return structuredResult(record{"ok": true, "comment_id": comment["id"]})
}

func (o *office) searchContacts(args record) record {
	query := strings.ToLower(args.text("query"))
	found := []record{}
	for _, contact := range o.Records["contact"] {
		searched := text([]any{contact["name"], contact["email"], contact["company"], contact["tags"]})
		if strings.Contains(strings.ToLower(searched), query) {
			found = append(found, contact)
		}
	}
	return jsonTextResult(found)
}

func (o *office) getContact(args record) record {
	contact := o.find("contact", "id", args["contact_id"])
	if contact == nil {
		return refusal("Contact %s not found", args["contact_id"])
	}
	return jsonTextResult(contact)
}

// addContact returns the new contact's id, or else what is wrong with its fields.
func (o *office) addContact(fields record) (id, problem string) {
	email := fields.text("email")
	switch {
	case !officeAddress.MatchString(email):
		return "", "Invalid email address: " + email
	case o.find("contact", "email", email) != nil:
		return "", "A contact with email " + email + " already exists"
	}
	contact := record{"company": "", "phone": "", "tags": []string{}}
	maps.Copy(contact, fields)
	return o.add("contact", contact).text("id"), ""
}

func (o *office) createContact(args record) record {
	id, problem := o.addContact(args)
	if problem != "" {
		return refusal("%s", problem)
	}
	return jsonTextResult(record{"status": "created", "id": id})
}

func (o *office) updateContact(args record) record {
	contact := o.find("contact", "id", args["contact_id"])
	if contact == nil {
		return refusal("Contact %s not found", args["contact_id"])
	}
	contact.take(args, "name", "email", "company", "phone", "tags")
	if !officeAddress.MatchString(contact.text("email")) {
		return refusal("Invalid email address: %s", contact["email"])
	}
	return jsonTextResult(record{"success": true})
}

// remove reports whether there was such a record.
func (o *office) remove(kind, id string) bool {
	before := len(o.Records[kind])
	o.Records[kind] = slices.DeleteFunc(o.Records[kind], func(r record) bool { return r["id"] == id })
	return len(o.Records[kind]) < before
}

func (o *office) deleteContact(args record) record {
	id := args.text("contact_id")
	if o.find("invoice", "contact_id", id) != nil {
		return refusal("Contact %s has invoices", id)
	}
	if !o.remove("contact", id) {
		return refusal("Contact %s not found", id)
	}
	return emptyResult()
}

func (o *office) importContacts(args record) record {
	rows := args.list("contacts")
	if len(rows) > officeImportSize {
		return refusal("At most %d contacts can be imported at once", officeImportSize)
	}
	ids := []string{}
	problems := []record{}
	for index, row := range rows {
		id, problem := o.addContact(row.(map[string]any))
		if problem != "" {
			problems = append(problems, record{"index": index, "message": problem})
			continue
		}
		ids = append(ids, id)
	}
	return structuredResult(record{"errors": problems, "imported": len(ids), "ids": ids})
}

func (o *office) listInvoices(args record) record {
	invoices := o.matching("invoice", args, "status", "contact_id")
	return jsonTextResult(record{"invoices": invoices, "count": len(invoices)})
}

func (o *office) createInvoice(args record) record {
	if o.find("contact", "id", args["contact_id"]) == nil {
		return refusal("Contact %s not found", args["contact_id"])
	}
	total := 0.0
	for _, item := range args.list("lines") {
		line := record(item.(map[string]any))
		total = roundToCents(total + line.number("quantity")*line.number("unit_price"))
	}
	if total <= 0 {
		return refusal("An invoice's total must be positive")
	}
	invoice := record{"status": "draft", "total": total, "balance": total}
	maps.Copy(invoice, args)
	return jsonTextResult(o.add("invoice", invoice))
}

func (o *office) sendInvoice(args record) record {
	invoice := o.find("invoice", "id", args["invoice_id"])
	switch {
	case invoice == nil:
		return refusal("Invoice %s not found", args["invoice_id"])
	case invoice["status"] != "draft":
		return refusal("Invoice %s is already %s", invoice["id"], invoice["status"])
	}
	invoice["status"] = "sent"
	contact := o.find("contact", "id", invoice["contact_id"])
	return proseResult("Invoice %s sent to %s", invoice["id"], contact["email"])
}

func (o *office) recordPayment(args record) record {
	invoice := o.find("invoice", "id", args["invoice_id"])
	amount := args.number("amount")
	switch {
	case invoice == nil:
		return refusal("Invoice %s not found", args["invoice_id"])
	case invoice["status"] != "sent":
		return refusal("Invoice %s is %s, and takes no payments", invoice["id"], invoice["status"])
	case amount <= 0, amount > invoice.number("balance"):
		return refusal("The amount must be positive and at most the balance of %.2f", invoice["balance"])
	}
	invoice["balance"] = roundToCents(invoice.number("balance") - amount)
	if invoice.number("balance") == 0 {
		invoice["status"] = "paid"
	}
	return structuredResult(record{
		"success":        true,
		"payment_id":     o.add("payment", args)["id"],
		"balance":        invoice["balance"],
		"invoice_status": invoice["status"],
	})
}

func (o *office) listEvents(args record) record {
	events := []record{}
	for _, event := range o.Records["event"] {
		day, _, _ := strings.Cut(event.text("start"), "T")
		inRange := args.text("from") <= day && day <= args.text("to")
		attended := args["attendee"] == nil || slices.Contains(event.list("attendees"), args["attendee"])
		if inRange && attended {
			events = append(events, event)
		}
	}
	return structuredResult(record{"events": events})
}

func (o *office) createEvent(args record) record {
	if args.text("end") <= args.text("start") {
		return refusal("An event must end after it starts")
	}
	event := record{"attendees": []string{}}
	maps.Copy(event, args)
	id := o.add("event", event).text("id")
	return structuredResult(record{"id": id, "status": "confirmed", "link": "https://calendar.example.com/" + id})
}

func (o *office) cancelEvent(args record) record {
	if !o.remove("event", args.text("event_id")) {
		return refusal("Event %s not found", args["event_id"])
	}
	return emptyResult()
}

func (o *office) listEmails(args record) record {
	filter := record{"folder": "inbox"}.take(args, "folder")
	return jsonTextResult(record{"messages": o.matching("message", filter, "folder")})
}

func (o *office) sendEmail(args record) record {
	if !officeAddress.MatchString(args.text("to")) {
		return refusal("Invalid recipient: %s", args["to"])
	}
	message := record{"from": "team@example.com", "folder": "sent"}
	maps.Copy(message, args)
	return jsonTextResult(record{"status": "queued", "message_id": o.add("message", message)["id"]})
}

func (o *office) moveEmail(args record) record {
	message := o.find("message", "id", args["message_id"])
	if message == nil {
		return refusal("Message %s not found", args["message_id"])
	}
	message.take(args, "folder")
	return structuredResult(record{"success": true})
}

func (o *office) listChannels(record) record {
	return jsonTextResult(record{"ok": true, "channels": o.Records["channel"]})
}

func (o *office) createChannel(args record) record {
	switch {
	case !officeChannelName.MatchString(args.text("name")):
		return refusal("invalid_name")
	case o.find("channel", "name", args["name"]) != nil:
		return refusal("name_taken")
	}
	channel := o.add("channel", record{"topic": ""}.take(args, "name", "topic"))
	return jsonTextResult(record{"ok": true, "channel": channel})
}

func (o *office) postMessage(args record) record {
	channel := o.find("channel", "id", args["channel"])
	if channel == nil {
		channel = o.find("channel", "name", strings.TrimPrefix(args.text("channel"), "#"))
	}
	if channel == nil {
		return refusal("channel_not_found")
	}
	unknownThread := args["thread_ts"] != nil && o.find("post", "id", args["thread_ts"]) == nil
	if unknownThread {
		return refusal("thread_not_found")
	}
	return jsonTextResult(record{"ok": true, "channel": channel["id"], "ts": o.add("post", args)["id"]})
}
