from pydantic import BaseModel, Field


class RefundRequest(BaseModel):
    message: str = Field(
        title="What does the customer want?",
        description='For example: "Refund $250 for order A1042, the desk arrived scratched." '
        "The shop has the orders A1041 to A1046. Above $100, someone in finance must approve.",
        min_length=1,
        max_length=2000,
    )
