from pydantic import BaseModel, Field


class PaymentRequest(BaseModel):
    message: str = Field(
        title="What should be paid?",
        description='For example: "Pay invoice 7783." The books have Acme\'s invoices 7781 to '
        "7784, 5501 from Globex, and 9001 from Nordlicht, in euros.",
        min_length=1,
        max_length=2000,
    )
