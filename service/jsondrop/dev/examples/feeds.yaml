# The feeds of the example files. Each reads the folder of its own name.
feeds:
  # No settings: records are published as written, and one bad record rejects its file.
  example-orders: {}

  # An API export, made into one typed message for each invoice line.
  example-invoices:
    root: $.data.invoices
    context: {shop: $.shop}
    fields:
      invoice: {path: number, required: true}
      issued: {path: issued, type: date}
    explode:
      path: lines
      fields:
        item: item
        price: {path: price, type: number}
    key: invoice

  # The good records are published, and the bad ones set aside.
  example-sensors:
    partial_load: true
