// A group member on franz-go. See ../../group-members.js for what members do.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func main() {
	var job struct {
		Address, Topic, GroupID, ClientID string
		IntervalMs                        int
		Writes, ExpectsOutage             bool
	}
	if err := json.Unmarshal([]byte(os.Args[1]), &job); err != nil {
		log.Fatal(err)
	}
	seeds := kgo.SeedBrokers(strings.Split(job.Address, ",")...)
	if job.Writes {
		write(seeds, job.Topic)
		return
	}
	interval := time.Duration(job.IntervalMs) * time.Millisecond
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	client, err := kgo.NewClient(
		seeds,
		kgo.ClientID(job.ClientID),
		kgo.ConsumerGroup(job.GroupID),
		kgo.ConsumeTopics(job.Topic),
		kgo.HeartbeatInterval(interval),
		kgo.AutoCommitInterval(interval),
		kgo.FetchMaxWait(interval),
	)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for {
		fetches := client.PollFetches(running)
		if running.Err() != nil {
			return
		}
		if err := fetches.Err(); err != nil && !job.ExpectsOutage {
			log.Fatal(err)
		}
		fetches.EachRecord(func(record *kgo.Record) {
			fmt.Println(record.Partition, record.Offset)
		})
	}
}
