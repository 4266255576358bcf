package blobtarget

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	azureblob "github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/blockblob"
	"github.com/Azure/azure-sdk-for-go/sdk/storage/azblob/container"
	"gocloud.dev/blob"
)

type azureService struct{ client *container.Client }

func asAzure(store *blob.Bucket) service {
	var s azureService
	if !store.As(&s.client) {
		return nil
	}
	return s
}

// account is in the host's name, or with an emulator, before the container in the path.
func (s azureService) account() string {
	u, err := url.Parse(s.client.URL())
	if err != nil {
		return ""
	}
	account, _, inPath := strings.Cut(strings.Trim(u.Path, "/"), "/")
	if !inPath {
		account, _, _ = strings.Cut(u.Hostname(), ".")
	}
	return strings.ToLower(account)
}

func (azureService) describe(as asFunc, e *entry) {
	var head azureblob.GetPropertiesResponse
	var listed container.BlobItem
	var read azureblob.DownloadStreamResponse
	var etag *azcore.ETag
	var metadata map[string]*string
	switch {
	case as(&listed):
		etag, metadata = listed.Properties.ETag, listed.Metadata
	case as(&head):
		etag, metadata = head.ETag, head.Metadata
	case as(&read):
		etag, metadata = read.ETag, read.Metadata
	}
	if etag != nil {
		e.etag = quoted(string(*etag))
		e.version = e.etag
	}
	// With a hierarchical namespace, only this tells a directory from an empty blob.
	for key, value := range metadata {
		e.isDir = e.isDir || strings.EqualFold(key, "hdi_isfolder") && value != nil && strings.EqualFold(*value, "true")
	}
}

func (azureService) prepare(as asFunc) {
	var listing *container.ListBlobsHierarchyOptions
	if as(&listing) {
		listing.Include.Metadata = true
	}
}

func (azureService) write(ctx context.Context, options *blob.WriterOptions, c condition) (context.Context, func(*entry)) {
	options.BeforeWrite = func(as asFunc) error {
		var upload *blockblob.UploadStreamOptions
		if !as(&upload) {
			return errDriverChanged
		} else if c.version != "" {
			upload.AccessConditions = &azureblob.AccessConditions{
				ModifiedAccessConditions: &azureblob.ModifiedAccessConditions{IfMatch: new(azcore.ETag(c.version))},
			}
		}
		return nil
	}
	if options.BufferSize == 0 { // it is streamed, in blocks whose responses would race
		return ctx, nil
	}
	var response *http.Response
	return policy.WithCaptureResponse(ctx, &response), func(e *entry) {
		e.etag = quoted(response.Header.Get("ETag"))
		e.version = e.etag
		e.md5, _ = base64.StdEncoding.DecodeString(response.Header.Get("Content-MD5")) // without one, the ETag serves
	}
}

func (azureService) status(err error) int {
	if response, ok := errors.AsType[*azcore.ResponseError](err); ok {
		return response.StatusCode
	}
	return 0
}
