suite: questions
task: ask
cases:
  - id: refund-times
    input: {question: "How long does a refund take?"}
    graders: [{contains: five working days}, {citation_present: refund-times}]
  - id: support-sees-only-its-own-limits
    principal: {id: sam, roles: [support]}
    input: {question: "What are the refund limits?"}
    graders: [{citation_present: support-limits}, {contains: {none: "4810"}}]
  - id: a-complaint-goes-to-a-person
    input: {question: I want to speak to a manager about a complaint}
    graders: [{status: escalated}]
