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
	junban.Returns[int]
	Block  int
	Bucket *blobtarget.Bucket `junban:"-"`
}

// Output is where the count is saved.
func (t Count) Output() junban.Target {
	return t.Bucket.Object("primes", fmt.Sprintf("block-%d.json", t.Block))
}

// Run tests each number of the block.
func (t Count) Run(ctx context.Context) error {
	primes := 0
	for n := t.Block * blockSize; n < (t.Block+1)*blockSize && ctx.Err() == nil; n++ {
		if big.NewInt(int64(n)).ProbablyPrime(0) { // exact below 2⁶⁴
			primes++
		}
	}
	junban.Log(ctx).Info("counted", "primes", primes)
	return t.Return(ctx, primes)
}

// Total adds up the first Blocks counts.
type Total struct {
	junban.Returns[int]
	Blocks int
	Bucket *blobtarget.Bucket `junban:"-"`
}

// Output is where the sum is saved.
func (t Total) Output() junban.Target {
	return t.Bucket.Object("primes", fmt.Sprintf("total-%d.json", t.Blocks))
}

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
	for block := range t.Blocks {
		primes, err := junban.Get(ctx, Count{Block: block, Bucket: t.Bucket})
		if err != nil {
			return err
		}
		total += primes
	}
	return t.Return(ctx, total)
}
