// Sarama as a Library of client.py.
package main

import (
	"bufio"
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/IBM/sarama"
)

type client struct {
	brokers []string
	topic   string
	config  *sarama.Config
}

func main() {
	c := client{[]string{os.Args[2]}, os.Args[3], sarama.NewConfig()}
	c.config.Version = sarama.MaxVersion
	c.config.Producer.Return.Successes = true
	c.config.Consumer.Offsets.Initial = sarama.OffsetOldest
	switch os.Args[1] {
	case "produce":
		c.produce(os.Args[4])
	case "consume":
		c.consume(os.Args[4])
	case "follow":
		c.follow(must(strconv.ParseInt(os.Args[4], 10, 64)))
	case "copy":
		c.copy(os.Args[4])
	case "create":
		c.create()
	case "describe":
		c.describe()
	case "delete":
		check(c.admin().DeleteTopic(c.topic))
	default:
		log.Fatalf("unknown command %q", os.Args[1])
	}
}

func (c client) produce(codec string) {
	check(c.config.Producer.Compression.UnmarshalText([]byte(codec)))
	// Without idempotence, only this keeps a producer's records in order through a retry.
	c.config.Net.MaxOpenRequests = 1
	var messages []*sarama.ProducerMessage
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		key, value, _ := strings.Cut(lines.Text(), ":")
		messages = append(messages, outgoing(c.topic, []byte(key), []byte(value)))
	}
	check(must(sarama.NewSyncProducer(c.brokers, c.config)).SendMessages(messages))
}

func (c client) consume(group string) {
	c.join(group, func(session sarama.ConsumerGroupSession, message *sarama.ConsumerMessage) {
		show(message)
		session.MarkMessage(message, "")
	})
}

func (c client) follow(time int64) {
	c.config.Consumer.IsolationLevel = sarama.ReadCommitted
	c.config.Consumer.Fetch.Default = 1
	cluster := must(sarama.NewClient(c.brokers, c.config))
	start := must(cluster.GetOffset(c.topic, 0, time))
	consumer := must(sarama.NewConsumerFromClient(cluster))
	for message := range must(consumer.ConsumePartition(c.topic, 0, start)).Messages() {
		show(message)
	}
}

func (c client) copy(group string) {
	c.config.Producer.Transaction.ID = group
	c.config.Producer.Idempotent = true
	c.config.Producer.RequiredAcks = sarama.WaitForAll
	c.config.Net.MaxOpenRequests = 1
	producer := must(sarama.NewSyncProducer(c.brokers, c.config))
	c.join(group, func(_ sarama.ConsumerGroupSession, message *sarama.ConsumerMessage) {
		check(producer.BeginTxn())
		_, _, err := producer.SendMessage(outgoing(c.topic+"-copy", message.Key, message.Value))
		check(err)
		check(producer.AddMessageToTxn(message, group, nil))
		if string(message.Value) == "commit" {
			check(producer.CommitTxn())
		} else {
			check(producer.AbortTxn())
		}
		show(message)
	})
}

func (c client) create() {
	admin := c.admin()
	check(admin.CreateTopic(c.topic, &sarama.TopicDetail{NumPartitions: 2, ReplicationFactor: 1}, false))
	check(admin.CreatePartitions(c.topic, 3, nil, false))
	day := "86400000"
	change := map[string]sarama.IncrementalAlterConfigsEntry{"retention.ms": {Value: &day}}
	check(admin.IncrementalAlterConfig(sarama.TopicResource, c.topic, change, false))
}

func (c client) describe() {
	admin := c.admin()
	topic := must(admin.ListTopics())[c.topic]
	fmt.Printf("partitions:%d\n", topic.NumPartitions)
	fmt.Printf("retention.ms:%s\n", *topic.ConfigEntries["retention.ms"])
	for group := range must(admin.ListConsumerGroups()) {
		fmt.Printf("group:%s\n", group)
	}
}

func (c client) admin() sarama.ClusterAdmin {
	return must(sarama.NewClusterAdmin(c.brokers, c.config))
}

// join handles the group's records until SIGTERM. Each rebalance or outage ends one Consume.
func (c client) join(group string, handle handler) {
	running, cancel := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer cancel()
	member := must(sarama.NewConsumerGroup(c.brokers, group, c.config))
	for running.Err() == nil {
		if err := member.Consume(running, []string{c.topic}, handle); err != nil {
			log.Print(err)
		}
	}
	check(member.Close())
}

type handler func(sarama.ConsumerGroupSession, *sarama.ConsumerMessage)

func (handler) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (handler) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (handle handler) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		handle(session, message)
	}
	return nil
}

func outgoing(topic string, key, value []byte) *sarama.ProducerMessage {
	return &sarama.ProducerMessage{Topic: topic, Key: sarama.ByteEncoder(key), Value: sarama.ByteEncoder(value)}
}

func show(message *sarama.ConsumerMessage) {
	fmt.Printf("%s:%s\n", message.Key, message.Value)
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}
