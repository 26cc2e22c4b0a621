package main

import (
	"fmt"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/client-go/util/workqueue"
)

// limiter is one of client-go's, with a forecast of its next delay. Asking the limiter itself
// would count a failure. The forecast only chooses steps, and gives no answer.
type limiter struct {
	header string
	real   workqueue.TypedRateLimiter[string]
	// The delay of a key that has failed so many times before. Nil if failures are not counted.
	perKey func(failures int) time.Duration
	// A twin of the real one's bucket, if it has one.
	bucket *rate.Limiter
}

func randomLimiter(d dice) limiter {
	switch d.IntN(4) {
	case 0:
		base := d.magnitude(7)
		most := base + d.magnitude(d.pick(6, 14, 31))
		return limiter{
			header: fmt.Sprint("exponential ", base, most),
			real:   workqueue.NewTypedItemExponentialFailureRateLimiter[string](ms(base), ms(most)),
			perKey: doubling(ms(base), ms(most)),
		}
	case 1:
		fast, slow, attempts := d.magnitude(7), d.magnitude(14), int(d.magnitude(6))
		return limiter{
			header: fmt.Sprint("fastslow ", fast, slow, attempts),
			real:   workqueue.NewTypedItemFastSlowRateLimiter[string](ms(fast), ms(slow), attempts),
			perKey: func(failures int) time.Duration {
				if failures < attempts {
					return ms(fast)
				}
				return ms(slow)
			},
		}
	case 2:
		perSecond, burst := 1+d.magnitude(11), 1+int(d.magnitude(7))
		bucket := func() *rate.Limiter { return rate.NewLimiter(rate.Limit(perSecond), burst) }
		return limiter{
			header: fmt.Sprint("bucket ", perSecond, burst),
			real:   &workqueue.TypedBucketRateLimiter[string]{Limiter: bucket()},
			bucket: bucket(),
		}
	default:
		return limiter{
			header: "default",
			real:   workqueue.DefaultTypedControllerRateLimiter[string](),
			perKey: doubling(5*time.Millisecond, 1000*time.Second),
			bucket: rate.NewLimiter(10, 100),
		}
	}
}

func doubling(base, most time.Duration) func(int) time.Duration {
	return func(failures int) time.Duration {
		delay := base
		for ; failures > 0 && 0 < delay && delay < most; failures-- {
			delay *= 2
		}
		return min(delay, most)
	}
}

func (l limiter) forecast(key string) (delay time.Duration) {
	if l.bucket != nil {
		borrowed := 1 - l.bucket.Tokens()
		delay = max(0, time.Duration(borrowed/float64(l.bucket.Limit())*float64(time.Second)))
	}
	if l.perKey != nil {
		delay = max(delay, l.perKey(l.real.NumRequeues(key)))
	}
	return delay
}

// follow keeps the forecast in step, after the real limiter has been asked for a delay.
func (l limiter) follow() {
	if l.bucket != nil {
		l.bucket.Reserve()
	}
}
