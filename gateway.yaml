# docs/configuration.md lists every key. After an edit: gateway config check
listen: ${GATEWAY_LISTEN:-127.0.0.1:8080}              # where SDKs send
admin_listen: ${GATEWAY_ADMIN_LISTEN:-127.0.0.1:8081}  # status and metrics, behind a token
data_dir: ${GATEWAY_DATA_DIR:-data}                    # relative paths start at this file
max_disk: 20GB

sources:
  shop:
    write_key: ${SHOP_WRITE_KEY:-shop-dev-key}
    plan: plans/shop.yaml
    settings:
      mode: free  # forward everything, annotated; "strict" enforces the plan
    destinations: [archive]

# "gateway lookup" finds users, and what the plan tags with an entity. To track more:
# trackers:
#   coupons: {entity: coupon, paths: [properties.coupon]}

destinations:
  archive:
    type: file
    path: ${GATEWAY_DATA_DIR:-data}/out/events.jsonl

  # warehouse:
  #   type: webhook
  #   url: https://example.com/events
