package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gorilla/mux"
)

const uploadField = "files"

type upload struct {
	name    string
	content []byte
}

func (t *tenant) uploadFiles(w http.ResponseWriter, r *http.Request) *failure {
	r.Body = http.MaxBytesReader(w, r.Body, maxBody)
	uploads, f := t.readUploads(r)
	if f != nil {
		return f
	}
	var stored []fileInfo
	for _, u := range uploads {
		if err := t.store.PutFile(r.Context(), mux.Vars(r)["id"], u.name, u.content); err != nil {
			return storeFailure(err).during("storing " + u.name)
		}
		// A caller who has left must not leave the old bytes in the cache.
		if f := t.cache.forget(context.WithoutCancel(r.Context()), cacheKey(mux.Vars(r)["id"], u.name)); f != nil {
			f.Message += "; the file is stored, but an older copy may be served for a minute"
			return f.during("refreshing " + u.name)
		}
		stored = append(stored, fileInfo{Name: u.name, Size: int64(len(u.content))})
	}
	writeJSON(w, http.StatusCreated, stored)
	return nil
}

// readUploads takes every part or none: a part that it skipped would be a file
// that the user believes is stored.
func (t *tenant) readUploads(r *http.Request) ([]upload, *failure) {
	parts, err := r.MultipartReader()
	if err != nil {
		return nil, unreadableUpload(err)
	}
	var uploads []upload
	for {
		part, err := parts.NextRawPart()
		// Only a bare io.EOF marks the closing boundary; a cut upload wraps one.
		if err == io.EOF { //nolint:errorlint // see above
			break
		}
		if err != nil {
			return nil, unreadableUpload(err)
		}
		name := part.FileName()
		if part.FormName() != uploadField {
			if t.cfg.bug.skipsUnknownFields() {
				continue
			}
			return nil, badRequest("unknown field %q: send each file in the field %q", part.FormName(), uploadField)
		}
		if f := checkFileName(name); f != nil {
			return nil, f
		}
		if slices.ContainsFunc(uploads, func(u upload) bool { return u.name == name }) {
			return nil, badRequest("two files are named %q", name)
		}
		content, err := io.ReadAll(part)
		if err != nil {
			return nil, unreadableUpload(err)
		}
		uploads = append(uploads, upload{name, content})
	}
	if len(uploads) == 0 {
		return nil, badRequest("the field %q is missing", uploadField)
	}
	return uploads, nil
}

func unreadableUpload(err error) *failure {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return badRequest("the upload is over %d MiB", maxBody>>20).withStatus(http.StatusRequestEntityTooLarge)
	}
	return badRequest("the body must be whole multipart/form-data with the field %q: %v", uploadField, err)
}

func checkFileName(name string) *failure {
	if name == "" || name == "." || name == ".." || len(name) > 255 || !utf8.ValidString(name) ||
		strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return badRequest("%q is not a file name", name)
	}
	return nil
}

func (t *tenant) listFiles(w http.ResponseWriter, r *http.Request) *failure {
	files, err := t.store.Files(r.Context(), mux.Vars(r)["id"])
	if err != nil {
		return storeFailure(err).during("listing files")
	}
	t.cfg.bug.writeListing(w, append([]fileInfo{}, files...))
	return nil
}

func (t *tenant) downloadFile(w http.ResponseWriter, r *http.Request) *failure {
	id, name := mux.Vars(r)["id"], mux.Vars(r)["name"]
	if f := checkFileName(name); f != nil {
		return f
	}
	content, err := t.readFile(w, r, id, name)
	if err != nil {
		return storeFailure(err).during("download")
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	_, _ = w.Write(content) // fails only if the client has left
	return nil
}

// readFile reads through the cache. A cache that fails costs no download, but is named in X-Cache and the log.
func (t *tenant) readFile(w http.ResponseWriter, r *http.Request, id, name string) ([]byte, error) {
	if t.cache == nil {
		return t.store.File(r.Context(), id, name)
	}
	content, hit, f := t.cache.get(r.Context(), cacheKey(id, name))
	if hit {
		w.Header().Set("X-Cache", "hit")
		return content, nil
	}
	content, err := t.store.File(r.Context(), id, name)
	if err == nil && f == nil {
		f = t.cache.put(r.Context(), cacheKey(id, name), content)
	}
	w.Header().Set("X-Cache", "miss")
	if f != nil && !t.cfg.bug.hidesCacheFailures() {
		w.Header().Set("X-Cache", "failed; cause="+f.Cause)
		t.logFailure(r, f.during("caching"))
	}
	return content, err
}
