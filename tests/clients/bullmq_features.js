// node bullmq_features.js PORT
import assert from "node:assert/strict";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.argv[2]) };
const queue = new Queue("mail", { connection });
const flows = new FlowProducer({ connection });
const events = new QueueEvents("mail", { connection, lastEventId: "0" });

const backlog = [
  await queue.add("low", {}, { priority: 9 }),
  await queue.add("high", {}, { priority: 1 }),
  await queue.add("plain", {}, { jobId: "once" }),
  await queue.add("duplicate", {}, { jobId: "once" }),
];

const handled = [];
async function handle(job) {
  handled.push(job.name);
  if (job.name === "bouncing") throw new Error(`bounce ${job.attemptsMade + 1}`);
  if (job.name === "digest") return Object.values(await job.getChildrenValues()).sort();
  return job.data.text;
}
const worker = new Worker("mail", handle, { connection });
const outcome = (job) => job.waitUntilFinished(events);

await Promise.all(backlog.map(outcome));
assert.deepEqual(handled, ["plain", "high", "low"]);

const later = await queue.add("later", { text: "héllo ✉" }, { delay: 100 });
assert.equal(await outcome(later), "héllo ✉");

const bouncing = await queue.add("bouncing", {}, { attempts: 3, backoff: 20 });
await assert.rejects(outcome(bouncing), /bounce 3/);

const children = ["a", "b"].map((text) => ({ name: "part", queueName: "mail", data: { text } }));
const digest = await flows.add({ name: "digest", queueName: "mail", children });
assert.deepEqual(await outcome(digest.job), ["a", "b"]);

assert.equal((await queue.getWorkers()).length, 1);
assert.equal((await queue.clean(0, 0, "completed")).length, 7);
assert.deepEqual(await queue.getJobCounts("completed", "failed"), { completed: 0, failed: 1 });

await Promise.all([worker, events, flows, queue].map((part) => part.close()));
