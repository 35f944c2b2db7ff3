package document

import (
	"archive/zip"
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

// maxPartBytes bounds each part of a DOCX archive that is read. archive/zip fails a part that is larger than it claims.
const maxPartBytes = 64 << 20

// Word stores encrypted documents and the legacy .doc format as OLE compound files.
var (
	compoundFileSignature = []byte("\xD0\xCF\x11\xE0")
	encryptedStreamName   = []byte("E\x00n\x00c\x00r\x00y\x00p\x00t\x00e\x00d\x00")
)

var errMalformedDOCX = errors.New("is broken, or is not a DOCX file")

// readDOCX uses archive/zip and encoding/xml directly, because citations need page numbers and list labels, which Word
// does not store as text and which must be computed.
func readDOCX(data []byte) (*Document, error) {
	if bytes.HasPrefix(data, compoundFileSignature) {
		if bytes.Contains(data, encryptedStreamName) {
			return nil, errEncrypted
		}
		return nil, errors.New("is in Word's old format; save it as DOCX or PDF")
	}
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errMalformedDOCX
	}
	body, err := findBodyPart(archive)
	if err != nil {
		return nil, err
	}
	w := &wordParser{numbering: new(numbering), notes: map[noteID]string{}, noteCounts: map[string]int{}}
	for _, part := range []struct {
		name string
		read func(*xml.Decoder) error
	}{
		{"word/numbering.xml", func(d *xml.Decoder) error { return d.Decode(w.numbering) }},
		{"word/styles.xml", func(d *xml.Decoder) error { return d.Decode(w.numbering) }},
		{"word/footnotes.xml", w.parseNotes},
		{"word/endnotes.xml", w.parseNotes},
		{body, w.parseElements},
	} {
		if w.links, err = readHyperlinks(archive, part.name); err != nil {
			return nil, err
		}
		if err := readPart(archive, part.name, part.read); err != nil {
			return nil, err
		}
	}
	return w.buildDocument()
}

type relationship struct {
	ID     string `xml:"Id,attr"`
	Type   string `xml:"Type,attr"`
	Target string `xml:"Target,attr"`
}

// readRelationships returns the relationships of part, or of the package if part is empty.
func readRelationships(archive *zip.Reader, part string) ([]relationship, error) {
	var parsed struct{ Relationship []relationship }
	dir, name := path.Split(part)
	err := readPart(archive, dir+"_rels/"+name+".rels", func(d *xml.Decoder) error { return d.Decode(&parsed) })
	return parsed.Relationship, err
}

// findBodyPart returns the name of the part with the text, which Word for the web calls document2.xml.
func findBodyPart(archive *zip.Reader) (string, error) {
	relationships, err := readRelationships(archive, "")
	for _, r := range relationships {
		if path.Base(r.Type) == "officeDocument" {
			return strings.TrimPrefix(r.Target, "/"), nil
		}
	}
	return "word/document.xml", err
}

// readHyperlinks returns the hyperlink targets of part, by relationship ID.
func readHyperlinks(archive *zip.Reader, part string) (map[string]string, error) {
	relationships, err := readRelationships(archive, part)
	links := map[string]string{}
	for _, r := range relationships {
		if path.Base(r.Type) == "hyperlink" {
			links[r.ID] = r.Target
		}
	}
	return links, err
}

// readPart reads one XML part of the archive, if it has it.
func readPart(archive *zip.Reader, name string, read func(*xml.Decoder) error) error {
	part, err := archive.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return errMalformedDOCX
	}
	defer part.Close()
	if info, err := part.Stat(); err != nil || info.Size() > maxPartBytes || info.Size() < 0 {
		return fmt.Errorf("expands to more than %d MB; split it", maxPartBytes>>20)
	}
	if err = read(xml.NewDecoder(part)); err != nil && !errors.Is(err, errTooMuchText) {
		return errMalformedDOCX
	}
	return err
}
