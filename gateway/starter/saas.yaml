# A subscription product for teams. docs/plans.md explains the format.
name: SaaS
description: From sign-up through activation to renewal, for users and the accounts they work in.

types:
  id: {type: string, min_length: 1, max_length: 64}
  money: {type: number, minimum: 0, description: "In the currency's main unit, before tax."}
  currency: {type: string, pattern: "^[A-Z]{3}$", description: An ISO 4217 code.}
  timestamp: {type: string, format: date-time}
  key: {type: string, pattern: "^[a-z][a-z0-9_]*$", max_length: 64, description: "A stable key, never a label."}
  tier: {type: string, enum: [free, starter, business, enterprise]}
  role: {type: string, enum: [owner, admin, member, guest]}
  interval: {type: string, enum: [month, year]}
  sign_in_method: {type: string, enum: [password, magic_link, google, microsoft, saml]}

common:
  account_id: {type: id, description: The groupId of the account that the user is working in.}
  surface: {type: string, enum: [web, desktop, mobile, api]}

events:
  Signed Up:
    description: A user was created. Send it from the server, once.
    category: Acquisition
    properties:
      method: {type: sign_in_method, required: true}
      invitation_id: {type: id, description: Only if an invitation brought the user.}
  Account Created:
    description: A new account was created, with this user as its owner.
    category: Acquisition
    properties:
      account_id: {type: id, required: true}
      tier: {type: tier, required: true}
  Signed In:
    description: A user proved who they are. A refreshed session does not count.
    category: Engagement
    properties:
      method: {type: sign_in_method, required: true}
      second_factor: boolean
  Signed Out:
    description: A user chose to sign out. Send it before the SDK is reset.
    category: Engagement
  Onboarding Step Completed:
    description: One step of the setup checklist was done or skipped.
    category: Activation
    properties:
      step: {type: key, required: true}
      position: {type: integer, required: true, minimum: 1}
      skipped: boolean
  Integration Connected:
    description: The first call to another product succeeded.
    category: Activation
    properties:
      account_id: {type: id, required: true}
      integration: {type: key, required: true}
  Invitation Sent:
    description: One for each person invited. It does not carry their address.
    category: Activation
    properties: &invitation
      account_id: {type: id, required: true}
      invitation_id: {type: id, required: true}
      role: {type: role, required: true}
  Invitation Accepted:
    description: The invited person joined the account. Sent as that person.
    category: Activation
    properties: *invitation
  Member Removed:
    description: A seat was freed. Sent as the user who removed the member.
    category: Engagement
    properties:
      account_id: {type: id, required: true}
      member_id: {type: id, required: true}
  Feature Used:
    description: A user finished an action that shows the product's value. Opening a page is not one.
    category: Engagement
    properties:
      account_id: {type: id, required: true}
      feature: {type: key, required: true}
      duration_ms: {type: integer, minimum: 0}
  Limit Reached:
    description: An action was refused because the tier does not allow more.
    category: Revenue
    properties:
      account_id: {type: id, required: true}
      limit: {type: key, required: true}
      tier: {type: tier, required: true}
  Trial Started:
    description: An account got a paid tier for a time, without paying.
    category: Revenue
    properties:
      account_id: {type: id, required: true}
      tier: {type: tier, required: true}
      ends_at: {type: timestamp, required: true}
  Trial Ended:
    description: A trial ran out or became a subscription.
    category: Revenue
    properties:
      account_id: {type: id, required: true}
      converted: {type: boolean, required: true}
  Subscription Started:
    description: The first payment was taken. Send billing events from the server.
    category: Revenue
    properties: &subscription
      account_id: {type: id, required: true}
      subscription_id: {type: id, required: true}
      tier: {type: tier, required: true}
      interval: {type: interval, required: true}
      seats: {type: integer, required: true, minimum: 1}
      mrr: {type: money, required: true, description: "Monthly recurring revenue, after discounts."}
      currency: {type: currency, required: true}
  Subscription Changed:
    description: The tier, interval or seats changed. Expansion is mrr minus previous_mrr.
    category: Revenue
    properties:
      <<: *subscription
      previous_tier: {type: tier, required: true}
      previous_mrr: {type: money, required: true}
  Subscription Cancelled:
    description: The subscription will not renew. Its revenue is lost at ends_at.
    category: Revenue
    properties:
      <<: *subscription
      ends_at: {type: timestamp, required: true}
      reason: {type: string, required: true, enum: [price, missing_feature, switched, unused, unpaid, other]}
    variants:
      discriminator: reason
      cases:
        - match: switched
          properties:
            competitor: {type: string, max_length: 100}
        - match: missing_feature
          properties:
            feature: key
  Invoice Paid:
    description: Money arrived, for a first payment or a renewal.
    category: Revenue
    properties:
      account_id: {type: id, required: true}
      invoice_id: {type: id, required: true}
      revenue: {type: money, required: true}
      currency: {type: currency, required: true}
  Payment Failed:
    description: One attempt to collect an invoice failed.
    category: Revenue
    properties:
      account_id: {type: id, required: true}
      invoice_id: {type: id, required: true}
      attempt: {type: integer, required: true, minimum: 1}
      reason: {type: string, enum: [declined, expired_card, insufficient_funds, authentication, other]}

identify:
  description: Sent at sign-up, at sign-in, and when the profile changes.
  properties:
    email: {type: string, format: email, pii: true}
    name: {type: string, pii: true}
    job_title: string
    created_at: timestamp

group:
  description: Sent when a user joins an account, and when the account changes.
  properties:
    name: {type: string, required: true}
    tier: tier
    seats: {type: integer, minimum: 1}
    mrr: money
    industry: string
    employees: {type: integer, minimum: 1}
    created_at: timestamp

page:
  properties:
    signed_in: boolean
