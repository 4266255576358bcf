//go:build e2e

package temporal_test

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/junban/junban"
	"github.com/junban/junban/kit/temporal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	sdklog "go.temporal.io/sdk/log"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// backwards stands for encryption: it reverses each payload's bytes.
type backwards struct{}

const backwardsEncoding = "binary/backwards"

func (backwards) Encode(payloads []*common.Payload) (encoded []*common.Payload, err error) {
	for _, p := range payloads {
		data, err := proto.Marshal(p)
		if err != nil {
			return nil, err
		}
		slices.Reverse(data)
		encoded = append(encoded, &common.Payload{Metadata: map[string][]byte{converter.MetadataEncoding: []byte(backwardsEncoding)}, Data: data})
	}
	return encoded, nil
}

func (backwards) Decode(payloads []*common.Payload) (decoded []*common.Payload, err error) {
	for _, p := range payloads {
		if string(p.Metadata[converter.MetadataEncoding]) == backwardsEncoding {
			data := slices.Clone(p.Data)
			slices.Reverse(data)
			p = new(common.Payload)
			if err := proto.Unmarshal(data, p); err != nil {
				return nil, err
			}
		}
		decoded = append(decoded, p)
	}
	return decoded, nil
}

// encrypting returns the cluster with a client that has a codec, and all that this client sends.
func (c cluster) encrypting() (cluster, *lockedBuffer) {
	sent := new(lockedBuffer)
	keep := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		data, err := proto.Marshal(request.(proto.Message))
		assert.NoError(c, err)
		_, _ = sent.Write(data)
		return invoke(ctx, method, request, reply, conn, options...)
	}
	var err error
	c.client, err = client.Dial(client.Options{
		HostPort: c.address, Logger: sdklog.NewStructuredLogger(slog.New(slog.DiscardHandler)),
		DataConverter:     converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), backwards{}),
		ConnectionOptions: client.ConnectionOptions{DialOptions: []grpc.DialOption{grpc.WithChainUnaryInterceptor(keep)}},
	})
	require.NoError(c, err)
	c.Cleanup(c.client.Close)
	return c, sent
}

func TestDataConverterCoversAllOfATask(t *testing.T) {
	bare := newCluster(t)
	c, sent := bare.encrypting()
	serving, stop := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer stop()
	working.Go(func() { assert.NoError(t, temporal.Worker{Client: c.client, Tasks: tasks("")}.Run(serving)) })

	_, err := c.run(plain, c.job("log-and-fail"))
	assert.ErrorContains(t, err, "last words")
	assert.Contains(t, c.log.Output(), `msg="last words"`)
	_, err = c.run(plain, c.job("need-give-up"))
	assert.ErrorContains(t, err, "hopeless")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var running sync.WaitGroup
	running.Go(func() {
		_, err := junban.Workflow{Executor: c.executor(), Logger: slog.New(slog.NewTextHandler(c.log, nil))}.Run(ctx, c.job("wait"))
		assert.ErrorIs(t, err, context.Canceled)
	})
	c.awaitOutput(c.log, "at the gate")
	cancel()
	running.Wait()
	assert.Contains(t, c.log.Output(), "leaving the gate")

	require.Contains(t, sent.Output(), "junban.Task")
	for _, text := range []string{c.dir, "log-and-fail", "last words", "give-up", "hopeless", "the gate"} {
		assert.NotContains(t, sent.Output(), text)
	}

	_, err = bare.run(plain, c.job("nothing"))
	assert.ErrorContains(t, err, "the same data converter")
}
