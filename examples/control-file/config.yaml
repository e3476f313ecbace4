feeds:
  control-file:
    control_file: true # input.jsonl waits for input.ctl, and must agree with it
    archive: true # the service also stores the messages under normalized/
    fields:
      invoice: {path: invoice, type: string, required: true}
      due: {path: due, type: date}
      amount: {path: amount, type: number, required: true}
    schema: invoice.schema.json
