package main

import (
	"bufio"
	"context"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
)

// write sends each line of standard input. See ../../load/writers.js for what writers do.
func write(seeds kgo.Opt, topic string) {
	client, err := kgo.NewClient(seeds, kgo.DefaultProduceTopic(topic))
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		record := kgo.KeyStringRecord(lines.Text(), lines.Text())
		client.Produce(context.Background(), record, func(_ *kgo.Record, err error) {
			if err != nil {
				log.Fatal(err)
			}
		})
	}
	if err := client.Flush(context.Background()); err != nil {
		log.Fatal(err)
	}
}
