// node ioredis_sentinel.js SENTINEL_PORT: adds numbers to a set, through Sentinel, until its input
// ends. Then it prints how many were acknowledged, and the last message that a subscriber heard.
import { Redis } from "ioredis";

const sentinels = [{ host: "127.0.0.1", port: Number(process.argv[2]) }];
const options = { sentinels, name: "main", maxRetriesPerRequest: null };
const [db, idler, subscriber] = [0, 1, 2].map(() => new Redis(options).on("error", () => {}));
await subscriber.subscribe("news");

let goesOn = true;
process.stdin.on("end", () => (goesOn = false)).resume();
let acknowledged = 0;
while (goesOn) {
  await db.sadd("numbers", acknowledged++);
  await new Promise((resolve) => setTimeout(resolve, 2));
}

await idler.set("idler", "has followed too");

// The subscriber may be on a replica by now, where PUBLISH reaches it but does not count it.
let heard;
subscriber.on("message", (_, message) => (heard = message));
while (!heard) {
  await db.publish("news", "done");
  await subscriber.ping();
}
console.log(JSON.stringify({ acknowledged, heard }));
for (const client of [db, idler, subscriber]) client.disconnect();
