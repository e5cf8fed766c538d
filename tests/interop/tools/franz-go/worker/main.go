// Command worker is a member of a share group that prints what it does, as queues/history.py
// reads it: ADDRESS TOPIC GROUP LOCK_MS. A record's value says what to do with it.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	recordsAtOnce = 3
	work          = 40 * time.Millisecond
)

func main() {
	address, topic, group := os.Args[1], os.Args[2], os.Args[3]
	lock, err := time.ParseDuration(os.Args[4] + "ms")
	if err != nil {
		log.Fatal(err)
	}
	var succeeded, failed atomic.Bool
	client, err := kgo.NewClient(
		kgo.SeedBrokers(address),
		kgo.ConsumeTopics(topic),
		kgo.ShareGroup(group),
		kgo.ShareMaxRecords(recordsAtOnce),
		// Nothing is fetched ahead, so the broker hands a record over during the poll that returns it.
		kgo.ShareMaxRecordsStrict(),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
		kgo.ShareAckCallback(func(_ *kgo.Client, results kgo.ShareAckResults) {
			if !results.Ok() {
				failed.Store(true)
			} else if len(results) > 0 {
				succeeded.Store(true)
			}
		}),
	)
	if err != nil {
		log.Fatal(err)
	}

	for ctx := context.Background(); ; {
		asked := now()
		var records, accepted []*kgo.Record
		for len(records) == 0 {
			fetches := client.PollFetches(ctx)
			fetches.EachError(func(_ string, _ int32, err error) { log.Print(err) })
			records = fetches.Records()
		}
		// Standard output has no buffer, so a kill loses no line.
		note := func(event string, records ...*kgo.Record) {
			for _, record := range records {
				fmt.Println(event, record.Offset, record.DeliveryCount(), asked, now())
			}
		}
		note("delivered", records...)
		for _, record := range records {
			time.Sleep(work)
			if string(record.Value) == "stall" && record.DeliveryCount() == 1 {
				time.Sleep(lock * 3 / 2)
			}
		}

		succeeded.Store(false)
		failed.Store(false)
		for _, record := range records {
			switch string(record.Value) {
			case "release":
				record.Ack(kgo.AckRelease)
			case "reject":
				record.Ack(kgo.AckReject)
			default:
				note("accepting", record)
				record.Ack(kgo.AckAccept)
				accepted = append(accepted, record)
			}
		}
		if err := client.FlushAcks(ctx); err != nil {
			log.Fatal(err)
		}
		if succeeded.Load() && !failed.Load() {
			note("confirmed", accepted...)
		}
	}
}

// now reads CLOCK_MONOTONIC, which all processes share. Package time only counts from its start.
func now() int64 {
	const clockMonotonic = 1
	var at syscall.Timespec
	if _, _, errno := syscall.Syscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&at)), 0); errno != 0 {
		log.Fatal(errno)
	}
	return at.Nano()
}
