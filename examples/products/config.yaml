feeds:
  products:
    fields:
      product_id: id
      product: name
      price: {path: price, type: number}
    explode:
      path: toppings
      prefix: topping_
