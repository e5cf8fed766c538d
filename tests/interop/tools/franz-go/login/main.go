// Command login is franz-go, logging in as test_security.py describes.
package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

func main() {
	address, topic, protocol, mechanism, folder := os.Args[1], os.Args[2], os.Args[3], os.Args[4], os.Args[5]
	read := func(name string) []byte { return must(os.ReadFile(filepath.Join(folder, name))) }
	options := []kgo.Opt{kgo.SeedBrokers(address), kgo.DefaultProduceTopic(topic), kgo.AllowAutoTopicCreation()}

	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(read("ca.pem"))
	if password := string(read("password")); mechanism == "" {
		config.Certificates = []tls.Certificate{must(tls.X509KeyPair(read("alice.pem"), read("alice.key")))}
	} else {
		options = append(options, kgo.SASL(map[string]sasl.Mechanism{
			"PLAIN":         plain.Auth{User: "alice", Pass: password}.AsMechanism(),
			"SCRAM-SHA-256": scram.Auth{User: "alice", Pass: password}.AsSha256Mechanism(),
			"SCRAM-SHA-512": scram.Auth{User: "alice", Pass: password}.AsSha512Mechanism(),
			"OAUTHBEARER":   oauth.Auth{Token: string(read("token"))}.AsMechanism(),
		}[mechanism]))
	}
	if protocol != "SASL_PLAINTEXT" {
		options = append(options, kgo.DialTLSConfig(config))
	}

	ctx, producer := context.Background(), must(kgo.NewClient(options...))
	must(producer.ProduceSync(ctx, kgo.StringRecord("before")).First())
	time.Sleep(2200 * time.Millisecond)
	must(producer.ProduceSync(ctx, kgo.StringRecord("after")).First())
	producer.Close()

	consumer := must(kgo.NewClient(append(options, kgo.ConsumerGroup(topic), kgo.ConsumeTopics(topic))...))
	defer consumer.Close()
	for seen := 0; seen < 2; {
		fetches := consumer.PollFetches(ctx)
		for _, record := range must(fetches.Records(), fetches.Err()) {
			fmt.Println(string(record.Value))
			seen++
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
