apiVersion: harnessweaver/v1
kind: Tool
metadata: {name: cancel_booking, version: 1.0.0}
spec:
  handler: "assistant.bookings:cancel_booking"
  description: Cancel a booking and refund it.
  summary: "Cancel booking {booking_id}"
  input_schema:
    type: object
    properties:
      booking_id: {type: string, title: Booking, description: "Its number, such as B-101."}
    required: [booking_id]
    additionalProperties: false
  side_effect: write_external
  risk: high
  approval:
    reason: A cancellation is refunded, so a person checks it
  output: {label: trusted}
