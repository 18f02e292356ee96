// Makes one call of each type with a real SDK. Usage: node send.js VENDOR GATEWAY_URL WRITE_KEY
import Rudder from "@rudderstack/rudder-sdk-node";
import { Analytics as Segment } from "@segment/analytics-node";

const [vendor, url, writeKey] = process.argv.slice(2);
const client =
  vendor === "segment"
    ? new Segment({ writeKey, host: url })
    : new Rudder(writeKey, { dataPlaneUrl: url });

const userId = "u1";
client.track({ userId, event: "Order Completed", properties: { total: 19.5, note: "café ☕" } });
client.track({ userId, event: "Order Completed", properties: { total: NaN, note: "hi \ud83d" } });
client.identify({ userId, traits: { email: "not an address" } });
client.page({ userId, name: "Home" });
client.screen({ userId, name: "Cart" });
client.group({ userId, groupId: "g1", traits: { name: "Example" } });
client.alias({ userId, previousId: "u0" });
await (vendor === "segment" ? client.closeAndFlush() : client.flush());
