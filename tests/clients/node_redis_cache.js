// node node_redis_cache.js PORT: node-redis with client-side caching.
import assert from "node:assert/strict";
import { BasicClientSideCache, createClient } from "redis";

const socket = { host: "127.0.0.1", port: Number(process.argv[2]), reconnectStrategy: false };
const cache = new BasicClientSideCache();
const db = await createClient({ socket, RESP: 3, clientSideCache: cache }).connect();
const other = await createClient({ socket }).connect();
const served = async () => /cmdstat_get:calls=(\d+)/.exec(await other.info("commandstats"))[1];

await other.set("price", "10");
for (let i = 0; i < 5; i++) assert.equal(await db.get("price"), "10");
assert.equal(await served(), "1");

// An invalidation is ahead of the reply to any later command, so a PING waits for it.
async function check(change, read, expected) {
  await read();
  await change();
  await db.ping();
  assert.deepEqual(await read(), expected);
}
const price = () => db.get("price");
await check(() => other.set("price", "11"), price, "11");
await check(() => db.incr("price"), price, "12");
await check(() => other.multi().incr("price").incr("price").exec(), price, "14");
await check(() => other.eval("redis.call('incr', 'price')"), price, "15");
await check(() => other.swapDb(0, 1), price, null);
await check(() => other.mSet({ a: "1", b: "2" }), () => db.mGet(["a", "b"]), ["1", "2"]);
await check(() => other.hSet("user", "name", "ada"), () => db.hGet("user", "name"), "ada");
await check(() => other.flushAll(), () => db.hGet("user", "name"), null);

await other.set("brief", "1", { PX: 50 });
while ((await db.get("brief")) !== null) await new Promise((wake) => setTimeout(wake, 10));

await Promise.all([db.close(), other.close()]);
