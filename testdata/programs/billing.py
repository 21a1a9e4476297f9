"""A FastAPI service for invoices. It listens on loopback, and prints its port."""

import socket
from typing import Annotated, Literal

import uvicorn
from fastapi import Depends, FastAPI, Header, HTTPException, Query, Response
from pydantic import BaseModel, Field


class Line(BaseModel):
    text: str
    parts: list["Line"] = []


class Invoice(BaseModel):
    id: int
    status: Literal["open", "paid"] = "open"
    note: str | None = None
    lines: list[Line] = []


class Change(BaseModel):
    status: Literal["open", "paid"] | None = None
    note: Annotated[str, Field(max_length=20)] | None = None
    lines: list[Line] | None = None


def check_key(x_api_key: Annotated[str, Header()]):
    if x_api_key != "key-of-the-owner":
        raise HTTPException(401, "wrong key")


app = FastAPI(dependencies=[Depends(check_key)])
invoices = {number: Invoice(id=number) for number in (17, 18, 2**53 + 1)}
writes = []


def find(invoice_id):
    if invoice_id not in invoices:
        raise HTTPException(404, "no such invoice")
    return invoices[invoice_id]


@app.get("/invoices", operation_id="list_invoices")
def list_invoices(
    ids: Annotated[list[int] | None, Query()] = None,
    status: Literal["open", "paid"] | None = None,
) -> list[Invoice]:
    """List the invoices."""
    chosen = [find(number) for number in ids or invoices]
    return [invoice for invoice in chosen if status in (None, invoice.status)]


@app.get("/invoices/{invoice_id}")
def get_invoice(invoice_id: int) -> Invoice:
    """Read one invoice."""
    return find(invoice_id)


@app.patch("/invoices/{invoice_id}", operation_id="update_invoice")
def update_invoice(invoice_id: int, change: Change, notify: bool = False) -> Invoice:
    """Change an invoice, for instance to mark it as paid."""
    changed = find(invoice_id).model_dump() | change.model_dump(exclude_unset=True)
    invoices[invoice_id] = Invoice(**changed)
    writes.append(f"update {invoice_id} notify={notify}")
    return invoices[invoice_id]


@app.delete("/invoices/{invoice_id}", operation_id="delete_invoice", status_code=204)
def delete_invoice(invoice_id: int):
    """Delete an invoice."""
    del invoices[find(invoice_id).id]
    writes.append(f"delete {invoice_id}")


@app.get("/invoices/{invoice_id}/pdf", operation_id="get_pdf", response_class=Response)
def get_pdf(invoice_id: int):
    """Download an invoice."""
    return Response(b"%PDF\xff", media_type="application/pdf")


@app.get("/writes", operation_id="list_writes")
def list_writes() -> list[str]:
    """List what this service has been told to do."""
    return writes


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
