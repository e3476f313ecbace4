feeds:
  customers:
    fields:
      customer_id: {path: CustomerNo, type: string, required: true}
      name: FullName
      joined: {path: Joined, type: date, format: "%d/%m/%Y"}
      newsletter: {path: Preferences.Newsletter, type: boolean, default: false}
    explode:
      path: Addresses.Address
      prefix: address_
      fields:
        kind: Kind
        street: Street
        city: Town.Name
        postcode: {path: Town.Postcode, type: string}
    key: customer_id
