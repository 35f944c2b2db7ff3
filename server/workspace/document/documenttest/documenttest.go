// Package documenttest makes small, valid PDF and DOCX files from plain text.
package documenttest

import (
	"archive/zip"
	"bytes"
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
	"unicode/utf16"
)

// BuildPDF returns a file with these pages. An empty page has a drawing and no text, like a scanned one.
func BuildPDF(pages ...string) []byte { return buildPDF("", "", pages) }

// BuildFormPDF returns a page with a text, and below it a form field that is filled in.
func BuildFormPDF(text, fieldValue string) []byte { return buildPDF("", fieldValue, []string{text}) }

// BuildEncryptedPDF returns a file that asks for a password.
func BuildEncryptedPDF() []byte {
	hash := strings.Repeat("5A", 32)
	return buildPDF(fmt.Sprintf("/Encrypt <</Filter /Standard /V 1 /R 2 /P -4 /O <%s> /U <%[1]s>>> /ID [<01> <01>]", hash), "", []string{"secret"})
}

func buildPDF(trailer, fieldValue string, pages []string) []byte {
	// Every reader knows this font and its encoding, which cover Latin and Chinese.
	objects := []string{"<</Type /Catalog /Pages 2 0 R>>", "", `<</Type /Font /Subtype /Type0 /BaseFont /STSong-Light /Encoding /UniGB-UCS2-H
		/DescendantFonts [<</Type /Font /Subtype /CIDFontType0 /BaseFont /STSong-Light /W [1 95 500]
		/CIDSystemInfo <</Registry (Adobe) /Ordering (GB1) /Supplement 2>>>>]>>`}
	fields := ""
	if fieldValue != "" {
		fields = "4 0 R"
		objects[0] = "<</Type /Catalog /Pages 2 0 R /AcroForm <</Fields [" + fields + "]>>>>"
		appearanceStream := "BT /F1 11 Tf 2 5 Td " + encodeHexString(fieldValue) + " Tj ET"
		objects = append(objects, "<</Type /Annot /Subtype /Widget /FT /Tx /T (field) /Rect [50 700 350 720] /AP <</N 5 0 R>>>>",
			fmt.Sprintf("<</Subtype /Form /BBox [0 0 300 20] /Resources <</Font <</F1 3 0 R>>>> /Length %d>>\nstream\n%s\nendstream", len(appearanceStream), appearanceStream))
	}
	var kids strings.Builder
	for _, page := range pages {
		var content strings.Builder
		content.WriteString("50 800 495 1 re f BT /F1 11 Tf 16 TL 50 780 Td")
		for line := range strings.Lines(page) {
			content.WriteString(" " + encodeHexString(strings.TrimSuffix(line, "\n")) + " Tj T*")
		}
		content.WriteString(" ET")
		objects = append(objects,
			fmt.Sprintf("<</Length %d>>\nstream\n%s\nendstream", content.Len(), &content),
			fmt.Sprintf("<</Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] /Resources <</Font <</F1 3 0 R>>>> /Contents %d 0 R /Annots [%s]>>",
				len(objects)+1, fields))
		fmt.Fprintf(&kids, "%d 0 R ", len(objects))
	}
	objects[1] = fmt.Sprintf("<</Type /Pages /Count %d /Kids [%s]>>", len(pages), &kids)

	file, table := bytes.NewBufferString("%PDF-1.4\n"), bytes.NewBufferString("0000000000 65535 f \n")
	for i, object := range objects {
		fmt.Fprintf(table, "%010d 00000 n \n", file.Len())
		fmt.Fprintf(file, "%d 0 obj\n%s\nendobj\n", i+1, object)
	}
	fmt.Fprintf(file, "xref\n0 %d\n%strailer\n<</Size %[1]d /Root 1 0 R %[3]s>>\nstartxref\n%d\n%%%%EOF\n", len(objects)+1, table, trailer, file.Len())
	return file.Bytes()
}

func encodeHexString(text string) string {
	var digits strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		fmt.Fprintf(&digits, "%04X", unit)
	}
	return "<" + digits.String() + ">"
}

// BuildDOCX returns a file with these pages, and a paragraph for each line.
func BuildDOCX(pages ...string) []byte {
	var body strings.Builder
	for i, page := range pages {
		pageBreak := ""
		if i > 0 {
			pageBreak = `<w:br w:type="page"/><w:lastRenderedPageBreak/>`
		}
		for line := range strings.SplitSeq(page, "\n") {
			fmt.Fprintf(&body, `<w:p><w:r>%s<w:t xml:space="preserve">%s</w:t></w:r></w:p>`, pageBreak, html.EscapeString(line))
			pageBreak = ""
		}
	}
	return BuildDOCXFromParts(map[string]string{"document": "<w:body>" + body.String() + "</w:body>"})
}

// BuildDOCXFromParts returns a DOCX file from the XML inside the root of each part, such as "document" or "numbering".
func BuildDOCXFromParts(parts map[string]string) []byte {
	const schemas = "http://schemas.openxmlformats.org"
	files := map[string]string{
		"[Content_Types].xml": `<Types xmlns="` + schemas + `/package/2006/content-types">` +
			`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>` +
			`<Override PartName="/word/document.xml" ContentType="application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"/></Types>`,
		"_rels/.rels": `<Relationships xmlns="` + schemas + `/package/2006/relationships">` +
			`<Relationship Id="r1" Type="` + schemas + `/officeDocument/2006/relationships/officeDocument" Target="word/document.xml"/></Relationships>`,
	}
	for name, inner := range parts {
		files["word/"+name+".xml"] = fmt.Sprintf(`<w:%s xmlns:w="%s/wordprocessingml/2006/main">%s</w:%[1]s>`, name, schemas, inner)
	}
	return BuildArchive(files)
}

// BuildArchive returns a zip file of XML parts, by name.
func BuildArchive(files map[string]string) []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		part, _ := archive.Create(name) // Writing to memory cannot fail.
		_, _ = part.Write([]byte(`<?xml version="1.0" encoding="UTF-8"?>` + files[name]))
	}
	_ = archive.Close()
	return file.Bytes()
}
