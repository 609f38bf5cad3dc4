from pydantic import BaseModel, Field


class Invoice(BaseModel):
    vendor: str
    number: str
    total: float
    currency: str = Field(pattern="^[A-Z]{3}$", description="An ISO 4217 code, such as USD.")
