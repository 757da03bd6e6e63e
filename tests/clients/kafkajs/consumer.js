// A KafkaJS consumer that knows nothing of Weir. It prints each record's value, and its warnings.
//
// Usage: node consumer.js BOOTSTRAP TOPIC GROUP

import { Kafka, logLevel } from "kafkajs";

const [bootstrap, topic, groupId] = process.argv.slice(2);
const kafka = new Kafka({ brokers: [bootstrap], logLevel: logLevel.WARN });
// With its default of 5 s, no fetch of a short test would come back empty.
const consumer = kafka.consumer({ groupId, maxWaitTimeInMs: 200 });
await consumer.connect();
await consumer.subscribe({ topic, fromBeginning: true });
await consumer.run({
  eachMessage: async ({ message }) => console.log(String(message.value)),
});
