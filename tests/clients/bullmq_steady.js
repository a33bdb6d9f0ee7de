// node bullmq_steady.js PORT: adds and works off jobs until its input ends, whatever happens to the
// server. Then it drains the queue, and prints the jobs that were accepted and the stored results.
import { setTimeout as sleep } from "node:timers/promises";
import { Queue, Worker } from "bullmq";

const connection = { host: "127.0.0.1", port: Number(process.argv[2]), retryStrategy: () => 20 };
const queue = new Queue("steady", { connection: { ...connection, maxRetriesPerRequest: null } });
// A job whose delivery was cut off stays active until BullMQ finds its lock expired.
const recovery = { lockDuration: 1000, stalledInterval: 200, maxStalledCount: 100 };
const worker = new Worker("steady", (job) => sleep(5, 2 * job.data.number), {
  connection, concurrency: 4, drainDelay: 0.2, runRetryDelay: 20, ...recovery,
});
for (const part of [queue, worker]) part.on("error", () => {}); // Lost connections are expected.

let producing = true;
process.stdin.on("end", () => (producing = false)).resume();

const accepted = [];
while (producing) {
  const numbers = Array.from({ length: 10 }, (_, i) => accepted.length + i);
  await Promise.all(numbers.map((number) => queue.add("double", { number }, { jobId: `n${number}` })));
  accepted.push(...numbers);
  while (producing && (await queue.getWaitingCount()) > 100) await sleep(5);
}

while ((await queue.getJobCountByTypes("waiting", "active")) > 0) await sleep(20);
const completed = await queue.getCompleted();
const results = Object.fromEntries(completed.map((job) => [job.data.number, job.returnvalue]));
process.stdout.write(JSON.stringify({ accepted, results }), () => process.exit());
