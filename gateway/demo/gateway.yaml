# The demo adds its addresses.
log_level: error
shutdown_timeout: 2s

sources:
  website:
    write_key: website-demo-key
    plan: shop.yaml
    settings: {unplanned_events: drop}
    destinations: [analytics, marketing, warehouse]
  mobile-app:
    write_key: mobile-app-demo-key
    plan: mobile.yaml
    settings: {unplanned_properties: omit}
    destinations: [analytics, warehouse]
  backend:
    write_key: backend-demo-key
    destinations: [analytics, warehouse]

trackers:
  fulfilment:
    entity: order
    paths: [properties.order_id]
    sources: [backend]
    success: [{path: properties.problem, op: exists, value: false}]
    success_message: "{{ properties.carrier }} parcel {{ properties.parcel }}"
    failure_message: "{{ properties.carrier }} reports: {{ properties.problem }}"
  coupons:
    entity: coupon
    paths: [properties.coupon]
    events: [Order Completed]
    message: "Used on order {{ properties.order_id }}"

destinations:
  analytics: {type: webhook, pii: hash, batch_wait: 1ms}
  marketing:
    type: webhook
    batch_wait: 1ms
    include: {types: [identify], events: [Order Completed]}
  warehouse: {type: webhook, batch_size: 50, batch_wait: 1ms, timeout: 10m}
