package mock

func objectSchema(properties record, required ...string) record {
	schema := record{"type": "object", "properties": properties, "additionalProperties": false}
	if required != nil {
		schema["required"] = required
	}
	return schema
}

func arraySchema(items record) record {
	return record{"type": "array", "items": items}
}

func enumSchema(values ...string) record {
	return record{"type": "string", "enum": values}
}

func describedSchema(description string) record {
	return record{"type": "string", "description": description}
}

var (
	officeRead = record{"readOnlyHint": true}

	stringSchema   = record{"type": "string"}
	numberSchema   = record{"type": "number"}
	booleanSchema  = record{"type": "boolean"}
	nullableSchema = record{"type": []string{"string", "null"}}
	stringsSchema  = arraySchema(stringSchema)
	dateSchema     = record{"type": "string", "description": "YYYY-MM-DD", "pattern": `^\d{4}-\d\d-\d\d$`}
	dateTimeSchema = record{"type": "string", "description": "ISO 8601", "pattern": `^\d{4}-\d\d-\d\dT\d\d:\d\d`}
	statusSchema   = enumSchema("open", "pending", "solved", "closed")
	prioritySchema = enumSchema("low", "normal", "high", "urgent")
	folderSchema   = enumSchema("inbox", "archive", "billing", "spam", "sent")

	ticketSchema = objectSchema(record{
		"id":          stringSchema,
		"subject":     stringSchema,
		"description": stringSchema,
		"status":      statusSchema,
		"priority":    prioritySchema,
		"assignee":    nullableSchema,
		"requester":   nullableSchema,
		"tags":        stringsSchema,
		"updated":     dateSchema,
	}, "id", "subject", "description", "status", "priority", "assignee", "requester", "tags", "updated")

	newContactSchema = objectSchema(record{
		"name":    stringSchema,
		"email":   stringSchema,
		"company": stringSchema,
		"phone":   stringSchema,
		"tags":    stringsSchema,
	}, "name", "email")
)

var officeTools = []officeTool{
	{
		Name:        "list_users",
		Description: "List the team's members: an array of {id, username, name, email, team, active}.",
		Input:       objectSchema(record{"team": stringSchema}),
		Annotations: officeRead,
		run:         (*office).listUsers,
	},
	{
		Name:        "list_tickets",
		Description: "List support tickets, 10 to a page. Pass next_cursor as cursor for the next page.",
		Input: objectSchema(record{
			"status":   statusSchema,
			"priority": prioritySchema,
			"assignee": describedSchema("A username"),
			"cursor":   stringSchema,
		}),
		Output: objectSchema(record{
			"tickets":     arraySchema(ticketSchema),
			"next_cursor": nullableSchema,
		}, "tickets", "next_cursor"),
		Annotations: officeRead,
		run:         (*office).listTickets,
	},
	{
		Name:        "get_ticket",
		Description: "Get a ticket with its comments, each {id, body, public}.",
		Input:       objectSchema(record{"ticket_id": stringSchema}, "ticket_id"),
		Annotations: officeRead,
		run:         (*office).getTicket,
	},
	{
		Name:        "create_ticket",
		Description: "Create a support ticket. Returns a confirmation with the new ticket's ID (e.g. T-123).",
		Input: objectSchema(record{
			"subject":     stringSchema,
			"description": stringSchema,
			"priority":    prioritySchema,
			"assignee":    describedSchema("A username"),
			"requester":   describedSchema("An email address"),
			"tags":        stringsSchema,
		}, "subject"),
		run: (*office).createTicket,
	},
	{
		Name:        "update_ticket",
		Description: "Update a ticket's fields. Tags are replaced. Closed tickets cannot be changed.",
		Input: objectSchema(record{
			"ticket_id": stringSchema,
			"status":    statusSchema,
			"priority":  prioritySchema,
			"assignee":  describedSchema("A username"),
			"tags":      stringsSchema,
		}, "ticket_id"),
		Output: ticketSchema,
		run:    (*office).updateTicket,
	},
	{
		Name:        "add_ticket_comment",
		Description: "Add a comment to a ticket. It is an internal note unless public is true.",
		Input: objectSchema(record{
			"ticket_id": stringSchema,
			"body":      stringSchema,
			"public":    booleanSchema,
		}, "ticket_id", "body"),
		run: (*office).addTicketComment,
	},
	{
		Name: "search_contacts",
		Description: "Search contacts by name, email, company or tag. Omit the query for all. " +
			"Returns an array of {id, name, email, company, phone, tags}.",
		Input:       objectSchema(record{"query": stringSchema}),
		Annotations: officeRead,
		run:         (*office).searchContacts,
	},
	{
		Name:        "get_contact",
		Description: "Get a contact by ID.",
		Input:       objectSchema(record{"contact_id": stringSchema}, "contact_id"),
		Annotations: officeRead,
		run:         (*office).getContact,
	},
	{
		Name:        "create_contact",
		Description: "Create a contact and return its id. Fails if the email address is already in use.",
		Input:       newContactSchema,
		run:         (*office).createContact,
	},
	{
		Name:        "update_contact",
		Description: "Update a contact. Only the given fields change.",
		Input: objectSchema(record{
			"contact_id": stringSchema,
			"name":       stringSchema,
			"email":      stringSchema,
			"company":    stringSchema,
			"phone":      stringSchema,
			"tags":       stringsSchema,
		}, "contact_id"),
		run: (*office).updateContact,
	},
	{
		Name:        "delete_contact",
		Description: "Permanently delete a contact. Contacts with invoices cannot be deleted.",
		Input:       objectSchema(record{"contact_id": stringSchema}, "contact_id"),
		run:         (*office).deleteContact,
	},
	{
		Name:        "import_contacts",
		Description: "Create up to 5 contacts at once. Returns the new ids, and errors for any rows that failed.",
		Input:       objectSchema(record{"contacts": arraySchema(newContactSchema)}, "contacts"),
		run:         (*office).importContacts,
	},
	{
		Name: "list_invoices",
		Description: "List invoices. Returns {invoices, count}; " +
			"each has id, contact_id, status, due_date, lines, total and balance.",
		Input: objectSchema(record{
			"status":     enumSchema("draft", "sent", "paid"),
			"contact_id": stringSchema,
		}),
		Annotations: officeRead,
		run:         (*office).listInvoices,
	},
	{
		Name:        "create_invoice",
		Description: "Create a draft invoice for a contact. Returns the invoice.",
		Input: objectSchema(record{
			"contact_id": stringSchema,
			"due_date":   dateSchema,
			"lines": arraySchema(objectSchema(record{
				"description": stringSchema,
				"quantity":    numberSchema,
				"unit_price":  numberSchema,
			}, "description", "quantity", "unit_price")),
		}, "contact_id", "due_date", "lines"),
		run: (*office).createInvoice,
	},
	{
		Name:        "send_invoice",
		Description: "Email a draft invoice to its contact.",
		Input:       objectSchema(record{"invoice_id": stringSchema}, "invoice_id"),
		run:         (*office).sendInvoice,
	},
	{
		Name:        "record_payment",
		Description: "Record a payment against a sent invoice.",
		Input: objectSchema(record{
			"invoice_id": stringSchema,
			"amount":     numberSchema,
			"reference":  stringSchema,
		}, "invoice_id", "amount"),
		Output: objectSchema(record{
			"success":        booleanSchema,
			"payment_id":     stringSchema,
			"balance":        numberSchema,
			"invoice_status": stringSchema,
		}, "success", "payment_id", "balance", "invoice_status"),
		run: (*office).recordPayment,
	},
	{
		Name: "list_events",
		Description: "List calendar events between two dates, inclusive: " +
			"{events: [{id, title, start, end, attendees}]}.",
		Input: objectSchema(record{
			"from":     dateSchema,
			"to":       dateSchema,
			"attendee": describedSchema("An email address"),
		}, "from", "to"),
		Annotations: officeRead,
		run:         (*office).listEvents,
	},
	{
		Name:        "create_event",
		Description: "Create a calendar event and invite the attendees. Returns its id, status and link.",
		Input: objectSchema(record{
			"title":     stringSchema,
			"start":     dateTimeSchema,
			"end":       dateTimeSchema,
			"attendees": arraySchema(describedSchema("An email address")),
		}, "title", "start", "end"),
		run: (*office).createEvent,
	},
	{
		Name:        "cancel_event",
		Description: "Cancel a calendar event.",
		Input:       objectSchema(record{"event_id": stringSchema}, "event_id"),
		run:         (*office).cancelEvent,
	},
	{
		Name:        "list_emails",
		Description: "List the emails in a folder (default inbox): {messages: [{id, from, to, subject, body}]}.",
		Input:       objectSchema(record{"folder": folderSchema}),
		Annotations: officeRead,
		run:         (*office).listEmails,
	},
	{
		Name:        "send_email",
		Description: "Send a plain-text email.",
		Input: objectSchema(record{
			"to":      stringSchema,
			"cc":      stringsSchema,
			"subject": stringSchema,
			"body":    stringSchema,
		}, "to", "subject", "body"),
		run: (*office).sendEmail,
	},
	{
		Name:        "move_email",
		Description: "Move an email to another folder.",
		Input:       objectSchema(record{"message_id": stringSchema, "folder": folderSchema}, "message_id", "folder"),
		run:         (*office).moveEmail,
	},
	{
		Name:        "list_channels",
		Description: "List chat channels: {ok, channels: [{id, name, topic}]}.",
		Input:       objectSchema(record{}),
		Annotations: officeRead,
		run:         (*office).listChannels,
	},
	{
		Name:        "create_channel",
		Description: "Create a chat channel. Names are lowercase, without spaces. Returns {ok, channel}.",
		Input:       objectSchema(record{"name": stringSchema, "topic": stringSchema}, "name"),
		run:         (*office).createChannel,
	},
	{
		Name:        "post_message",
		Description: "Post a chat message. Returns its ts, which thread_ts takes to reply in a thread.",
		Input: objectSchema(record{
			"channel":   describedSchema("A channel's ID or name"),
			"text":      stringSchema,
			"thread_ts": stringSchema,
		}, "channel", "text"),
		run: (*office).postMessage,
	},
}
