suite: replies
task: reply
cases:
  - id: late-parcel
    input: My parcel is a week late. Where is it?
    graders: [{regex: "(?i)sorry|apolog"}, {contains: parcel}]
