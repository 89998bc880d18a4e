// Get reviewed text from Node. With a worker running:
//   npm install && REDRAFT_REDIS_URL=redis://localhost:6379/0 node submit.js [REQUEST_AS_JSON]
import celery from "celery-node";

const url = process.env.REDRAFT_REDIS_URL;
const client = celery.createClient(url, url, "redraft");

const request = process.argv[2]
  ? JSON.parse(process.argv[2])
  : { task: "Announce our new kettle", recipe: "tweet" };

try {
  const result = await client.sendTask("redraft.submit", [request], {}).get(600_000);
  console.log(JSON.stringify(result, null, 2));
} finally {
  await client.disconnect();
}
