// node node_redis.js PORT PROTOCOL
import assert from "node:assert/strict";
import { createClient, WatchError } from "redis";

const [port, RESP] = process.argv.slice(2).map(Number);
const socket = { host: "127.0.0.1", port, reconnectStrategy: false };
const db = await createClient({ socket, RESP, name: "shop", database: 2 }).connect();
const other = await db.duplicate().connect();

// Maps, sets, doubles and nulls differ between the protocols, and must not to the caller.
await db.hSet("user", { name: "ada", visits: 3 });
await db.sAdd("tags", "new");
await db.zAdd("scores", { value: "ada", score: 0.1 });
assert.deepEqual({ ...(await db.hGetAll("user")) }, { name: "ada", visits: "3" });
assert.deepEqual(await db.sMembers("tags"), ["new"]);
assert.deepEqual(await db.zRangeWithScores("scores", 0, -1), [{ value: "ada", score: 0.1 }]);
assert.equal(await db.zScore("scores", "bo"), null);
assert.equal((await db.clientInfo()).name, "shop");
await assert.rejects(db.incr("user"), /WRONGTYPE/);

// Commands of one tick go out as a pipeline.
const keys = Array.from({ length: 500 }, (_, i) => `item:${i}`);
await Promise.all(keys.map((key) => db.set(key, key)));
const scanned = new Set();
for await (const page of db.scanIterator({ MATCH: "item:*" })) page.forEach((k) => scanned.add(k));
assert.deepEqual(scanned, new Set(keys));

await db.watch("stock");
await other.set("stock", 5);
await assert.rejects(db.multi().decr("stock").exec(), WatchError);
assert.deepEqual(await db.multi().decr("stock").get("stock").exec(), [4, "4"]);

const popped = other.blPop(["urgent", "normal"], 0);
await db.eval("return redis.call('RPUSH', KEYS[1], 'job')", { keys: ["normal"] });
assert.deepEqual(await popped, { key: "normal", element: "job" });

let hear;
const heard = new Promise((resolve) => (hear = resolve));
await other.pSubscribe("news.*", (message, channel) => hear([channel, message]));
await db.publish("news.local", "rain");
assert.deepEqual(await heard, ["news.local", "rain"]);
if (RESP === 3) assert.equal(await other.get("stock"), "4");

await Promise.all([db.close(), other.close()]);
