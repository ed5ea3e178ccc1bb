// E2e is a plain end-to-end script, of the kind a team already has: it takes a
// tenant's base URL and ADMIN_TOKEN, and knows nothing of the topology behind it.
package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"os"
	"strings"
	"time"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: ADMIN_TOKEN=TOKEN e2e BASE_URL")
		os.Exit(2)
	}
	if err := run(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "e2e:", err)
		os.Exit(1)
	}
	fmt.Println("all steps passed")
}

func run(base string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	team := rand.Text()
	first, err := create(ctx, base, "first", team)
	if err != nil {
		return err
	}
	second, err := create(ctx, base, "second", team)
	if err != nil {
		return err
	}
	workspace := base + "/workspaces/" + first
	proof := rand.Text()
	if err := upload(ctx, workspace+"/files", "proof.txt", proof); err != nil {
		return err
	}
	return errors.Join(
		expect(ctx, workspace+"/peers", second),
		expect(ctx, workspace+"/files", "proof.txt"),
		expect(ctx, workspace+"/files/proof.txt", proof),
	)
}

func create(ctx context.Context, base, name, team string) (id string, err error) {
	body := strings.NewReader(fmt.Sprintf(`{"name":%q,"team":%q}`, name, team))
	reply, err := call(ctx, http.MethodPost, base+"/workspaces", "application/json", body)
	if err != nil {
		return "", err
	}
	var created struct{ ID string }
	if err := json.Unmarshal(reply, &created); err != nil || created.ID == "" {
		return "", fmt.Errorf("the new workspace has no id: %s", reply)
	}
	return created.ID, nil
}

func upload(ctx context.Context, url, name, content string) error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	part, err := form.CreateFormFile("files", name)
	if err != nil {
		return err
	}
	_, err = io.WriteString(part, content)
	if err := errors.Join(err, form.Close()); err != nil {
		return err
	}
	_, err = call(ctx, http.MethodPost, url, form.FormDataContentType(), &body)
	return err
}

func expect(ctx context.Context, url, text string) error {
	reply, err := call(ctx, http.MethodGet, url, "", nil)
	if err == nil && !bytes.Contains(reply, []byte(text)) {
		return fmt.Errorf("GET %s lacks %q: %s", url, text, reply)
	}
	return err
}

func call(ctx context.Context, method, url, contentType string, body io.Reader) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+os.Getenv("ADMIN_TOKEN"))
	if body != nil {
		req.Header.Set("Content-Type", contentType)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", method, url, err)
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %s", method, url, resp.Status, reply)
	}
	return reply, nil
}
