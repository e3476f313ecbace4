feeds:
  sensors:
    root: $.sites.*.rooms.*.readings
    context:
      site: {wildcard: 1}
      room: {wildcard: 2}
      export: $.export.id # it may stand after the records
    fields:
      at: {path: at, type: timestamp, timezone: Europe/Oslo}
      celsius: {path: celsius, type: number}
