# A consumer app. docs/plans.md explains the format.
# The SDKs' lifecycle events, such as Application Opened, need no entry, and the device, system
# and app version arrive in each event's context.
name: Mobile app
description: From the first launch to the purchase, and the notifications that bring people back.

types:
  id: {type: string, min_length: 1, max_length: 128}
  key: {type: string, pattern: "^[a-z][a-z0-9_]*$", max_length: 64, description: "A stable key, never a label."}
  money: {type: number, minimum: 0, description: "In the currency's main unit, before the store's fee."}
  currency: {type: string, pattern: "^[A-Z]{3}$", description: An ISO 4217 code.}
  timestamp: {type: string, format: date-time}
  store: {type: string, enum: [app_store, play_store]}
  sign_in_method: {type: string, enum: [apple, google, email, phone]}
  content_type: {type: string, enum: [article, video, audio, collection]}

common:
  experiments: {type: array, items: key, unique_items: true, description: The variants that the user is in.}

events:
  Onboarding Started:
    description: The first screen of onboarding was shown.
    category: Onboarding
  Onboarding Step Completed:
    description: One screen of onboarding was finished or skipped.
    category: Onboarding
    properties:
      step: {type: key, required: true}
      position: {type: integer, required: true, minimum: 1}
      skipped: boolean
  Onboarding Completed:
    description: The user reached the home screen for the first time.
    category: Onboarding
    properties:
      duration_ms: {type: integer, minimum: 0, description: Time in the foreground only.}
  Permission Answered:
    description: The user answered the system's prompt, not the app's own explanation before it.
    category: Onboarding
    properties:
      permission: {type: string, required: true, enum: [notifications, tracking, location, camera, photos, contacts]}
      answer: {type: string, required: true, enum: [granted, limited, denied]}
  Signed Up:
    description: An account was created. Send identify first.
    category: Account
    properties:
      method: {type: sign_in_method, required: true}
  Signed In:
    description: The user signed in to an existing account. A restored session does not count.
    category: Account
    properties:
      method: {type: sign_in_method, required: true}
  Signed Out:
    description: The user chose to sign out. Send it before the SDK is reset.
    category: Account
  Search Performed:
    description: Results were shown for a search. It is not sent for each keystroke.
    category: Engagement
    properties:
      query: {type: string, required: true, max_length: 200}
      results: {type: integer, required: true, minimum: 0}
  Content Viewed:
    description: An item was opened. Scrolling past it in a list does not count.
    category: Engagement
    properties:
      content_id: {type: id, required: true}
      content_type: {type: content_type, required: true}
      origin: {type: string, enum: [feed, search, notification, link, widget]}
  Content Shared:
    description: The share sheet reported success.
    category: Engagement
    properties:
      content_id: {type: id, required: true}
      content_type: {type: content_type, required: true}
      channel: {type: [string, null], description: Null if the system does not say.}
  Push Notification Tapped:
    description: A notification opened the app.
    category: Engagement
    properties:
      campaign_id: {type: id, required: true}
      action: {type: key, description: "The button, if one was used."}
  Paywall Viewed:
    description: Products were shown with their prices.
    category: Revenue
    properties:
      placement: {type: key, required: true}
      product_ids: {type: array, required: true, items: id, min_items: 1}
  Purchase Started:
    description: The store's payment sheet was opened.
    category: Revenue
    properties:
      product_id: {type: id, required: true}
      placement: {type: key, required: true}
  Purchase Completed:
    description: The receipt was verified. A restored purchase does not count.
    category: Revenue
    properties:
      transaction_id: {type: id, required: true}
      product_id: {type: id, required: true}
      product_type: {type: string, required: true, enum: [subscription, consumable, lifetime]}
      store: {type: store, required: true}
      revenue: {type: money, required: true}
      currency: {type: currency, required: true}
      placement: key
    variants:
      discriminator: product_type
      cases:
        - match: subscription
          properties:
            period: {type: string, required: true, enum: [week, month, year]}
            is_trial: {type: boolean, required: true}
        - match: consumable
          properties:
            quantity: {type: integer, required: true, minimum: 1}
  Purchase Failed:
    description: The payment sheet closed without a purchase.
    category: Revenue
    properties:
      product_id: {type: id, required: true}
      reason: {type: string, required: true, enum: [cancelled, declined, network, not_allowed, other]}
  Subscription Renewed:
    description: The store took another payment. Send it from the server, on the store's notice.
    category: Revenue
    properties:
      transaction_id: {type: id, required: true}
      product_id: {type: id, required: true}
      store: {type: store, required: true}
      revenue: {type: money, required: true}
      currency: {type: currency, required: true}
  Subscription Expired:
    description: Access ended, after any grace period. Send it from the server.
    category: Revenue
    properties:
      product_id: {type: id, required: true}
      store: {type: store, required: true}
      reason: {type: string, required: true, enum: [cancelled, billing, refunded, other]}
  Error Shown:
    description: The user saw an error. It carries a code, since messages can hold personal data.
    category: Quality
    properties:
      code: {type: key, required: true}
      screen_name: string
      can_retry: boolean

identify:
  description: Sent at sign-up, at sign-in, and when one of these changes.
  properties:
    email: {type: string, format: email, pii: true}
    name: {type: string, pii: true}
    created_at: timestamp
    subscription_status: {type: string, enum: [none, trial, active, grace_period, expired]}
    notifications_enabled: boolean

screen:
  description: Sent when a screen appears, with a name that is the same on iOS and Android.
  properties:
    previous_screen: [string, null]
