# An online shop's tracking plan. docs/plans.md explains the format.
name: Shop
version: 1
description: From the first search to the refund.

types:
  id: {type: string, min_length: 1, max_length: 64}
  money: {type: number, minimum: 0, description: In the currency's main unit.}
  currency: {type: string, pattern: "^[A-Z]{3}$", description: An ISO 4217 code.}
  product:
    type: object
    properties:
      product_id: {type: id, required: true}
      sku: {type: string, pattern: "^[A-Z0-9-]{3,32}$"}
      name: string
      brand: [string, null]
      category: string
      variant: string
      price: {type: money, required: true}
      quantity: {type: integer, minimum: 1}
      position: {type: integer, minimum: 1, description: Its place in the list.}
      discounts:
        type: array
        items:
          properties:
            code: {type: string, required: true}
            amount: {type: money, required: true}
  products: {type: array, items: product, min_items: 1, max_items: 500}

# Any track, page or screen call may carry these.
common:
  storefront: {type: string, enum: [web, ios, android, in_store]}
  experiments: {type: array, items: string, unique_items: true}

events:
  Products Searched:
    description: A search was sent.
    tags: [browsing]
    properties:
      query: {type: string, required: true, max_length: 200}
      results: {type: integer, minimum: 0}

  Product List Viewed:
    description: A category page or a list of results was shown.
    tags: [browsing]
    properties:
      list_id: {type: id, required: true}
      category: string
      products: products

  Product Viewed:
    description: A product's own page was opened.
    tags: [browsing]
    properties:
      product_id: {type: id, required: true}
      name: {type: string, required: true}
      category: string
      price: {type: money, required: true}
      currency: currency
      url: {type: string, format: uri}

  Product Added:
    display_name: Added to cart
    tags: [cart]
    properties: &cart_change
      cart_id: {type: id, required: true}
      product_id: {type: id, required: true}
      price: {type: money, required: true}
      currency: currency
      quantity: {type: integer, required: true, minimum: 1}

  Product Removed:
    display_name: Removed from cart
    tags: [cart]
    properties: *cart_change

  Cart Viewed:
    tags: [cart]
    properties:
      cart_id: {type: id, required: true}
      products: {type: array, items: product}

  Checkout Started:
    description: The customer left the cart for the first step of checkout.
    tags: [checkout]
    properties:
      order_id: {type: id, required: true, entity: order}
      value: {type: money, required: true}
      currency: {type: currency, required: true}
      coupon: [string, null]
      products: {type: products, required: true}

  Payment Info Entered:
    description: A way to pay was chosen. What else is sent depends on which.
    tags: [checkout]
    properties:
      order_id: {type: id, required: true, entity: order}
      method: {type: string, required: true, enum: [card, wallet, invoice]}
    variants:
      discriminator: method
      cases:
        - match: card
          properties:
            network: {type: string, required: true, enum: [visa, mastercard, amex]}
        - match: wallet
          properties:
            provider: {type: string, required: true}
      default:
        properties:
          due_date: {type: string, format: date}

  Order Completed:
    display_name: Purchase
    description: Payment was taken. Send it from the server.
    tags: [checkout, revenue]
    properties:
      order_id: {type: id, required: true, entity: order}
      total: {type: money, required: true, description: "With tax and shipping, after discounts."}
      tax: money
      shipping: money
      currency: {type: currency, required: true}
      coupon: [string, null]
      products: products

  Order Refunded:
    description: All of an order, or the products listed, was paid back.
    tags: [revenue]
    properties:
      order_id: {type: id, required: true, entity: order}
      total: {type: money, required: true}
      currency: {type: currency, required: true}
      reason: {type: string, enum: [damaged, late, wrong_item, changed_mind, other]}
      products: products

identify:
  description: Sent at sign-up, at sign-in, and when the profile changes.
  properties:
    email: {type: string, format: email, pii: true}
    name: {type: string, pii: true}
    tier: {type: string, enum: [guest, member, plus]}
    created_at: {type: string, format: date-time}
    address:
      properties:
        city: string
        country: {type: string, pattern: "^[A-Z]{2}$"}

group:
  description: A business account that the customer buys for.
  properties:
    name: {type: string, required: true}
    employees: {type: integer, minimum: 1}

page:
  properties:
    signed_in: boolean

screen:
  allow_unplanned: true
