// A franz-go consumer that knows nothing of Weir. It prints each record's value.
//
// Usage: franz-consumer BOOTSTRAP TOPIC GROUP classic|consumer|manual
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	bootstrap, topic, group, protocol := os.Args[1], os.Args[2], os.Args[3], os.Args[4]
	options := []kgo.Opt{kgo.SeedBrokers(bootstrap), kgo.ConsumeTopics(topic)}
	if protocol != "manual" {
		options = append(options, kgo.ConsumerGroup(group))
	}
	if protocol == "consumer" {
		options = append(options, kgo.ServerSideBalancer())
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	for running.Err() == nil {
		client.PollFetches(running).EachRecord(func(record *kgo.Record) {
			fmt.Println(string(record.Value))
		})
	}
}
