state: {record: true}
