package timeleft_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/junban/junban/kit/internal/timeleft"
)

func TestTheLongerOfTheChainAndTheShareIsLeft(t *testing.T) {
	e := timeleft.New(4)
	e.Add(2, nil, 3*time.Second)
	e.Add(0, []int{2}, -time.Hour)
	e.Add(1, []int{0}, 4*time.Second)
	e.Add(3, nil, 5*time.Second)
	assert.Equal(t, 12*time.Second, e.With(1))
	assert.Equal(t, 7*time.Second, e.With(8))
}
