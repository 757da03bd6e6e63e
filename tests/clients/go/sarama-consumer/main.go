// A Sarama consumer that knows nothing of Weir. It prints each record's value, and its errors.
//
// Usage: sarama-consumer BOOTSTRAP TOPIC GROUP
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/IBM/sarama"
)

type printer struct{}

func (printer) Setup(sarama.ConsumerGroupSession) error   { return nil }
func (printer) Cleanup(sarama.ConsumerGroupSession) error { return nil }

func (printer) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		fmt.Println(string(message.Value))
		session.MarkMessage(message, "")
	}
	return nil
}

func main() {
	bootstrap, topic, name := os.Args[1], os.Args[2], os.Args[3]
	config := sarama.NewConfig()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	config.Consumer.Return.Errors = true
	group, err := sarama.NewConsumerGroup([]string{bootstrap}, name, config)
	if err != nil {
		log.Fatal(err)
	}
	go func() {
		for err := range group.Errors() {
			log.Print(err)
		}
	}()
	for {
		if err := group.Consume(context.Background(), []string{topic}, printer{}); err != nil {
			log.Fatal(err)
		}
	}
}
