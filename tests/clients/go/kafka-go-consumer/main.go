// A kafka-go consumer that knows nothing of Weir. It prints each record's value, and its errors.
//
// Usage: kafka-go-consumer BOOTSTRAP TOPIC GROUP
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/segmentio/kafka-go"
)

func main() {
	bootstrap, topic, group := os.Args[1], os.Args[2], os.Args[3]
	reader := kafka.NewReader(kafka.ReaderConfig{
		Brokers:        []string{bootstrap},
		Topic:          topic,
		GroupID:        group,
		CommitInterval: time.Second,
		ErrorLogger:    kafka.LoggerFunc(log.Printf),
	})
	for {
		message, err := reader.ReadMessage(context.Background())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(string(message.Value))
	}
}
