// go run go_redis.go PORT
package main

import (
	"fmt"
	"log"
	"os"
	"reflect"
	"time"

	redis "gopkg.in/redis.v5"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

func expect[T any](got, wanted T) {
	if !reflect.DeepEqual(got, wanted) {
		log.Panicf("got %v, not %v", got, wanted)
	}
}

func main() {
	db := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Args[1], Password: "secret", DB: 2})

	must(db.HMSet("user", map[string]string{"name": "ada"}).Result())
	must(db.ZAdd("scores", redis.Z{Score: 0.1, Member: "ada"}).Result())
	expect(must(db.HGetAll("user").Result()), map[string]string{"name": "ada"})
	expect(must(db.ZRangeWithScores("scores", 0, -1).Result()), []redis.Z{{Score: 0.1, Member: "ada"}})
	expect[error](db.Get("missing").Err(), redis.Nil)
	expect(must(db.SetNX("lock", 1, time.Hour).Result()), true)
	expect(must(db.SetNX("lock", 2, time.Hour).Result()), false)

	must(db.Pipelined(func(pipe *redis.Pipeline) error {
		for i := 0; i < 500; i++ {
			pipe.Set(fmt.Sprint("item:", i), i, 0)
		}
		return nil
	}))
	scanned := map[string]bool{}
	for keys := db.Scan(0, "item:*", 50).Iterator(); keys.Next(); {
		scanned[keys.Val()] = true
	}
	expect(len(scanned), 500)

	sell := func(meanwhile func()) error {
		return db.Watch(func(tx *redis.Tx) error {
			meanwhile()
			_, err := tx.Pipelined(func(pipe *redis.Pipeline) error { return pipe.Decr("stock").Err() })
			return err
		}, "stock")
	}
	expect[error](sell(func() { db.Set("stock", 5, 0) }), redis.TxFailedErr)
	expect(sell(func() {}), nil)
	expect(must(db.Get("stock").Int64()), 4)

	// Run sends EVALSHA first, and EVAL once it is told NOSCRIPT.
	popped := make(chan []string)
	go func() { popped <- must(db.BLPop(0, "urgent", "normal").Result()) }()
	must(redis.NewScript("return redis.call('RPUSH', KEYS[1], 'job')").Run(db, []string{"normal"}).Result())
	expect(<-popped, []string{"normal", "job"})

	news := must(db.PSubscribe("news.*"))
	must(news.Receive())
	must(db.Publish("news.local", "rain").Result())
	expect(*must(news.ReceiveMessage()), redis.Message{Channel: "news.local", Pattern: "news.*", Payload: "rain"})
}
