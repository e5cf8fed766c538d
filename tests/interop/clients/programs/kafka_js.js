// KafkaJS as a `Library` of client.py.

const { readFileSync } = require("node:fs");
const { CompressionTypes, ConfigResourceTypes, Kafka, Partitioners } = require("kafkajs");

const [command, address, topic, argument] = process.argv.slice(2);

// The default logger writes to stdout, which is for records.
const logCreator = () => (entry) => console.error(entry.label, JSON.stringify(entry.log));
const kafka = new Kafka({ brokers: [address], logCreator });

async function produce(codec) {
  const lines = readFileSync(0, "utf8").trimEnd().split("\n");
  const messages = lines.map((line) => line.split(":")).map(([key, value]) => ({ key, value }));
  const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec];
  const producer = await newProducer({});
  await producer.send({ topic, messages, compression });
  await producer.disconnect();
}

async function consume(groupId) {
  const consumer = await newConsumer({ groupId });
  process.once("SIGTERM", () => consumer.disconnect());
  await consumer.run({ eachMessage: show });
}

// KafkaJS reads only in a group, and seeks only once it runs. It keeps its default fetch size,
// since it never gets past an answer of only empty batches, which Apache Kafka would then send.
async function follow(time) {
  const [start] = await withAdmin((admin) =>
    admin.fetchTopicOffsetsByTimestamp(topic, Number(time)),
  );
  const consumer = await newConsumer({ groupId: `follower-${process.pid}` });
  const running = consumer.run({ eachMessage: show });
  consumer.seek({ topic, ...start });
  await running;
}

async function copy(groupId) {
  const producer = await newProducer({ transactionalId: groupId, idempotent: true });
  const consumer = await newConsumer({ groupId });
  const eachMessage = async ({ partition, message }) => {
    const { key, value, offset } = message;
    const transaction = await producer.transaction();
    await transaction.send({ topic: `${topic}-copy`, messages: [{ key, value }] });
    const partitions = [{ partition, offset: String(Number(offset) + 1) }];
    await transaction.sendOffsets({ consumerGroupId: groupId, topics: [{ topic, partitions }] });
    await (String(value) === "commit" ? transaction.commit() : transaction.abort());
    show({ message });
  };
  await consumer.run({ autoCommit: false, eachMessage });
}

const resource = { type: ConfigResourceTypes.TOPIC, name: topic };

// Waiting for leaders fails on a broker that has yet to hear of the topic, as Kafka may be.
async function create(admin) {
  await admin.createTopics({ topics: [{ topic, numPartitions: 2 }], waitForLeaders: false });
  await admin.createPartitions({ topicPartitions: [{ topic, count: 3 }] });
  const configEntries = [{ name: "retention.ms", value: "86400000" }];
  await admin.alterConfigs({ resources: [{ ...resource, configEntries }] });
}

async function describe(admin) {
  const { topics } = await admin.fetchTopicMetadata({ topics: [topic] });
  console.log(`partitions:${topics[0].partitions.length}`);
  const asked = { ...resource, configNames: ["retention.ms"] };
  const { resources } = await admin.describeConfigs({ resources: [asked] });
  console.log(`retention.ms:${resources[0].configEntries[0].configValue}`);
  for (const { groupId } of (await admin.listGroups()).groups) {
    console.log(`group:${groupId}`);
  }
}

async function newProducer(settings) {
  const createPartitioner = Partitioners.DefaultPartitioner;
  const producer = kafka.producer({ createPartitioner, ...settings });
  await producer.connect();
  return producer;
}

// KafkaJS joins a rebalance and stops only between fetches, which by default wait for 5 s.
async function newConsumer(settings) {
  const consumer = kafka.consumer({ maxWaitTimeInMs: 500, ...settings });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  return consumer;
}

async function withAdmin(action) {
  const admin = kafka.admin();
  await admin.connect();
  return action(admin).finally(() => admin.disconnect());
}

function show({ message }) {
  console.log(`${message.key}:${message.value}`);
}

const commands = {
  produce,
  consume,
  follow,
  copy,
  create: () => withAdmin(create),
  describe: () => withAdmin(describe),
  delete: () => withAdmin((admin) => admin.deleteTopics({ topics: [topic] })),
};
commands[command](argument);
