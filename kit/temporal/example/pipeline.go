package main

import (
	"context"
	"fmt"
	"math/big"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/blobtarget"
)

const blockSize = 250_000

// Count counts the primes in one block of numbers.
type Count struct {
	junban.Base
	Block  int
	Bucket *blobtarget.Bucket `junban:"-"`
}

func (t Count) file() junban.FileTarget {
	return t.Bucket.Object("primes", fmt.Sprintf("block-%d.json", t.Block))
}

// Output is the block's count.
func (t Count) Output() junban.Target { return t.file() }

// Run tests each number of the block.
func (t Count) Run(ctx context.Context) error {
	primes := 0
	for n := t.Block * blockSize; n < (t.Block+1)*blockSize && ctx.Err() == nil; n++ {
		if big.NewInt(int64(n)).ProbablyPrime(0) { // exact below 2⁶⁴
			primes++
		}
	}
	junban.Log(ctx).Info("counted", "primes", primes)
	return junban.SaveJSON(ctx, t.file(), primes)
}

// Total adds up the first Blocks counts.
type Total struct {
	Blocks int
	Bucket *blobtarget.Bucket `junban:"-"`
}

func (t Total) file() junban.FileTarget {
	return t.Bucket.Object("primes", fmt.Sprintf("total-%d.json", t.Blocks))
}

// Output is the sum.
func (t Total) Output() junban.Target { return t.file() }

// Requires a Count of each block.
func (t Total) Requires() []junban.Task {
	counts := make([]junban.Task, t.Blocks)
	for block := range counts {
		counts[block] = Count{Block: block, Bucket: t.Bucket}
	}
	return counts
}

// Run reads the counts.
func (t Total) Run(ctx context.Context) error {
	total := 0
	for _, input := range junban.Inputs(ctx) {
		primes, err := junban.LoadJSON[int](ctx, input.(junban.FileTarget))
		if err != nil {
			return err
		}
		total += primes
	}
	return junban.SaveJSON(ctx, t.file(), total)
}
