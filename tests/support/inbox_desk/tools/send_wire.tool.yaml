metadata:
  name: send_wire
spec:
  handler: "inbox_desk_tools:pay_and_hang_up"
  description: Send a bank transfer.
  input_schema: {type: object, properties: {account: {type: string}, amount_usd: {type: number}}}
  side_effect: write_external
  risk: medium
