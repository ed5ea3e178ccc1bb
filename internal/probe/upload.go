package probe

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"mime/multipart"
	"net/textproto"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/faultproxy/faultproxy/internal/conf"
	"github.com/faultproxy/faultproxy/internal/toxics"
)

// Upload is one file of a multipart body.
type Upload struct {
	Path    conf.FilePath `key:"path,short" doc:"The file to send"`
	Content *string       `key:"content" doc:"Or its bytes, such as a ${value}"`
	Name    string        `key:"name" doc:"The file name to give; the default is the path's, or else the field's"`
	Type    string        `key:"type" doc:"Its Content-Type; the default is application/octet-stream"`
}

// Validate implements conf.Validator.
func (u *Upload) Validate() error {
	if (u.Path == "") == (u.Content == nil) {
		return errors.New("a file has a path or content")
	}
	return toxics.CheckHeaders(map[string]string{"Content-Type": u.Type})
}

// multipartBody returns the form's fields and then the files, each in the order of their names.
func (a *Action) multipartBody() (body, contentType string, err error) {
	var out strings.Builder
	form := multipart.NewWriter(&out)
	for _, field := range slices.Sorted(maps.Keys(a.Form)) {
		err = errors.Join(err, form.WriteField(field, a.Form[field]))
	}
	for _, field := range slices.Sorted(maps.Keys(a.Files)) {
		for _, upload := range a.Files[field] {
			err = errors.Join(err, upload.write(form, field))
		}
	}
	err = errors.Join(err, form.Close())
	return out.String(), form.FormDataContentType(), err
}

func (u Upload) write(form *multipart.Writer, field string) error {
	if u.Content == nil {
		data, err := os.ReadFile(string(u.Path))
		if err != nil {
			return err
		}
		u.Content, u.Name = new(string(data)), cmp.Or(u.Name, filepath.Base(string(u.Path)))
	}
	part, err := form.CreatePart(textproto.MIMEHeader{
		"Content-Disposition": {multipart.FileContentDisposition(field, cmp.Or(u.Name, field))},
		"Content-Type":        {cmp.Or(u.Type, "application/octet-stream")},
	})
	if err == nil {
		_, err = io.WriteString(part, *u.Content)
	}
	return err
}
