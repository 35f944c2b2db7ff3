package document_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"squadwatch/server/platform/apperror"
	"squadwatch/server/workspace/document"
	"squadwatch/server/workspace/document/documenttest"
	"squadwatch/shared/errorcode"
)

func readDocument(ctx context.Context, name string, data []byte) (*document.Document, error) {
	return document.Read(ctx, document.Source{Name: name, Format: document.DetectFormat(name), Data: data, URL: "https://example.org/a/"})
}

func buildDOCX(body string) []byte {
	return documenttest.BuildDOCXFromParts(map[string]string{"document": "<w:body>" + body + "</w:body>"})
}

func buildParagraph(inner string) string { return "<w:p>" + inner + "</w:p>" }
func buildTextRun(text string) string    { return "<w:r><w:t>" + text + "</w:t></w:r>" }

const renderedBreakXML = "<w:r><w:lastRenderedPageBreak/></w:r>"

func TestRead(t *testing.T) {
	gbk, _ := simplifiedchinese.GBK.NewEncoder().String(`<meta charset="gbk"><p>数据合规</p>`)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("合规 ok")
	twoPages := "[page 1]\nArticle 1\nKeep records.\n[page 2]\n第二条 数据保存五年\n"
	for name, c := range map[string]struct {
		data     []byte
		expected string
	}{
		"rules.PDF":  {documenttest.BuildPDF("Article 1\nKeep records.", "第二条 数据保存五年"), twoPages},
		"mixed.pdf":  {documenttest.BuildPDF("Text", ""), "[page 1]\nText\n[page 2]\n(This page has no text. It is blank or scanned.)\n"},
		"download":   {documenttest.BuildPDF("Text"), "[page 1]\nText\n"},
		"form.pdf":   {documenttest.BuildFormPDF("Importer:", "ACME 公司"), "[page 1]\nImporter:\nACME 公司\n"},
		"rules.docx": {documenttest.BuildDOCX("Article 1\nKeep records.", "第二条 数据保存五年"), twoPages},
		"tracked.docx": {
			buildDOCX(buildParagraph(buildTextRun("Keep ") + "<w:del><w:r><w:delText>three</w:delText></w:r></w:del><w:ins>" + buildTextRun("five") + "</w:ins>")),
			"[page 1]\nKeep five\n",
		},
		"section.docx": {
			buildDOCX(buildParagraph("<w:pPr><w:sectPr/></w:pPr>"+buildTextRun("one")) + buildParagraph("<w:pPr><w:pageBreakBefore/></w:pPr>"+renderedBreakXML+buildTextRun("two")) + "<w:sectPr/>"),
			"[page 1]\none\n[page 2]\ntwo\n",
		},
		"web.docx": {
			documenttest.BuildArchive(map[string]string{
				"_rels/.rels":        `<Relationships><Relationship Type="a/officeDocument" Target="/word/document2.xml"/></Relationships>`,
				"word/document2.xml": "<w:document><w:body>" + buildParagraph(buildTextRun("ok")) + "</w:body></w:document>",
			}),
			"[page 1]\nok\n",
		},
		"table.docx": {
			buildDOCX("<w:tbl><w:tr><w:tc>" + buildParagraph(buildTextRun("a")) + "</w:tc><w:tc>" + buildParagraph(buildTextRun("b")) + "</w:tc></w:tr><w:tr><w:tc>" +
				buildParagraph(renderedBreakXML+buildTextRun("c")) + "</w:tc><w:tc>" + buildParagraph(renderedBreakXML+buildTextRun("d")) + "</w:tc></w:tr></w:tbl>"),
			"[page 1]\n| a | b |\n|\n[page 2]\nc | d |\n",
		},
		"merged.docx": {
			buildDOCX(`<w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr>` + buildParagraph(buildTextRun("a|b")) + "</w:tc><w:tc>" + buildParagraph(buildTextRun("c")) + "</w:tc></w:tr>" +
				`<w:tr><w:trPr><w:gridBefore w:val="2"/></w:trPr><w:tc>` + buildParagraph(buildTextRun("d")+"<w:r><w:br/></w:r>"+buildTextRun("e")) + "</w:tc></w:tr></w:tbl>"),
			"[page 1]\n| a\\|b | | c |\n| | | d e |\n",
		},
		"page.html": {
			[]byte(`<title>T</title><script>alert(1)</script><h1>Fees</h1><p>100%_ of <a href="b?x=1&amp;y=2">these</a><img src="data:x"></p>`),
			"# Fees\n\n100%_ of [these](https://example.org/a/b?x=1&y=2)",
		},
		"power.html": {[]byte("<p>10<sup>-6</sup> g on the 1<sup>st</sup></p>"), "10^-6 g on the 1st"},
		"late.html":  {[]byte("<!--" + strings.Repeat(" ", 2000) + "--><p>合规 a &lt; b &amp; c</p>"), "合规 a < b & c"},
		"gbk.htm":    {[]byte(gbk), "数据合规"},
		"bom.html":   {[]byte("\uFEFF<p>ok</p>"), "ok"},
		"bom.txt":    {[]byte("\uFEFFok\r\n"), "ok\r\n"},
		"utf16.txt":  {[]byte(utf16), "合规 ok"},
		"latin1.txt": {[]byte("caf\xe9"), "caf\uFFFD"},
	} {
		t.Run(name, func(t *testing.T) {
			doc, err := readDocument(t.Context(), name, c.data)
			if err != nil {
				t.Fatal(err)
			}
			if doc.Text != c.expected {
				t.Errorf("got %q, expected %q", doc.Text, c.expected)
			}
		})
	}
}

func TestWordNumbersAndFootnotes(t *testing.T) {
	buildLevel := func(format, pattern string) string {
		return `<w:lvl><w:start w:val="9"/><w:numFmt w:val="` + format + `"/><w:lvlText w:val="` + pattern + `"/></w:lvl>`
	}
	article := `<w:pPr><w:pStyle w:val="Article"/></w:pPr>`
	point := `<w:pPr><w:numPr><w:ilvl w:val="1"/><w:numId w:val="1"/></w:numPr></w:pPr>`
	doc, err := readDocument(t.Context(), "law.docx", documenttest.BuildDOCXFromParts(map[string]string{
		"numbering": `<w:abstractNum w:abstractNumId="0">` + buildLevel("chineseCounting", "第%1条") + buildLevel("lowerRoman", "(%2)") +
			`</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>`,
		"styles":    `<w:style w:styleId="Article"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>`,
		"footnotes": `<w:footnote w:id="2">` + buildParagraph(buildTextRun("As amended.")) + `</w:footnote>`,
		"document": "<w:body>" + buildParagraph(article+buildTextRun("范围")) + buildParagraph(point+buildTextRun("one")) +
			buildParagraph(point+buildTextRun("two")+`<w:r><w:footnoteReference w:id="2"/></w:r>`) +
			buildParagraph(article+renderedBreakXML+buildTextRun("期限")) + buildParagraph(point+buildTextRun("anew")) + "</w:body>",
	}))
	expected := "[page 1]\n第九条 范围\n(ix) one\n(x) two[footnote 1]\n[footnote 1]: As amended.\n[page 2]\n第十条 期限\n(ix) anew\n"
	if err != nil || doc.Text != expected {
		t.Errorf("got %+v, %v", doc, err)
	}
}

// Each file in testdata was saved by the program that it is named after.
func TestFilesFromWordProcessors(t *testing.T) {
	for name, expected := range map[string]string{
		// It has a deleted article, hidden text, a style that begins a page, and a second section.
		"libreoffice.docx": "[page 1]\n第一章 总则\nArticle 1 Scope\n\nArticle 2 Records\nKeep them.[footnote 1]\n[footnote 1]: Five years.\n" +
			"[page 2]\n第二章 罚则\nFines for office efficiency 𠮷野家 数据保存.\n[page 3]\nAnnex\n",
		"pandoc.docx": "[page 1]\n数据条例 Data rules\nIntro with a link <https://example.org/a?b=1> and a note.[footnote 1] Office efficiency 𠮷野家.\n" +
			"[footnote 1]: The first note.\n1. First article\na. point a\nb. point b\n2. Second article[footnote 2]\n[footnote 2]: The second note.\n" +
			"i. roman\nBetween.\n5. Fifth\n6. Sixth\n- bullet\n- nested\n| Fee | Amount |\n| 甲 | 100%_ |\nFormula x^(2)+1 and m^2, 10^6 units.\n",
	} {
		data, err := os.ReadFile("testdata/" + name)
		if err != nil {
			t.Fatal(err)
		}
		if doc, err := readDocument(t.Context(), name, data); err != nil || doc.Text != expected {
			t.Errorf("%s returned %+v, %v", name, doc, err)
		}
	}
}

func TestWordNumbersThroughStyles(t *testing.T) {
	buildStyledParagraph := func(style, text string) string {
		return buildParagraph(`<w:pPr><w:pStyle w:val="` + style + `"/></w:pPr>` + buildTextRun(text))
	}
	doc, err := readDocument(t.Context(), "contract.docx", documenttest.BuildDOCXFromParts(map[string]string{
		"numbering": `<w:abstractNum w:abstractNumId="0"><w:numStyleLink w:val="Legal"/></w:abstractNum>
			<w:abstractNum w:abstractNumId="1"><w:styleLink w:val="Legal"/>
			<w:lvl><w:start w:val="2"/><w:numFmt w:val="upperRoman"/><w:lvlText w:val="Article %1"/></w:lvl>
			<w:lvl><w:start w:val="1"/><w:numFmt w:val="decimalZero"/><w:isLgl/><w:lvlText w:val="Section %1.%2"/></w:lvl>
			</w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>`,
		"styles": `<w:style w:styleId="Article"><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr></w:style>
			<w:style w:styleId="Section"><w:basedOn w:val="Article"/><w:pPr><w:numPr><w:ilvl w:val="1"/></w:numPr></w:pPr></w:style>
			<w:style w:styleId="Loop"><w:basedOn w:val="Loop"/></w:style>`,
		"document": "<w:body>" + buildStyledParagraph("Article", "Terms") + buildParagraph("<w:pPr><w:sectPr/></w:pPr>") + buildStyledParagraph("Section", "Fees") +
			buildStyledParagraph("Loop", "End") + `<w:sectPr><w:type w:val="continuous"/></w:sectPr></w:body>`,
	}))
	if expected := "[page 1]\nArticle II Terms\n\nSection 2.01 Fees\nEnd\n"; err != nil || doc.Text != expected {
		t.Errorf("got %+v, %v", doc, err)
	}
}

func TestReadErrorNamesFileAndCause(t *testing.T) {
	pdf := documenttest.BuildPDF("text")
	for name, c := range map[string]struct {
		data  []byte
		cause string
	}{
		"scan.pdf":    {documenttest.BuildPDF("", ""), "scanned"},
		"locked.pdf":  {documenttest.BuildEncryptedPDF(), "encrypted"},
		"long.pdf":    {documenttest.BuildPDF(make([]string, 5001)...), "has 5001 pages"},
		"long.docx":   {documenttest.BuildDOCX(slices.Repeat([]string{"x"}, 5001)...), "has 5001 pages"},
		"cut.pdf":     {pdf[:40], "broken"},
		"empty.pdf":   {nil, "broken"},
		"cut.docx":    {documenttest.BuildDOCX("text")[:200], "broken"},
		"other.docx":  {documenttest.BuildDOCXFromParts(nil), "broken"},
		"scan.docx":   {buildDOCX(buildParagraph("<w:drawing/>")), "scanned"},
		"locked.docx": {[]byte("\xD0\xCF\x11\xE0E\x00n\x00c\x00r\x00y\x00p\x00t\x00e\x00d\x00"), "encrypted"},
		"old.doc":     {[]byte("\xD0\xCF\x11\xE0"), "old format"},
		"bomb.docx":   {buildDOCX(strings.Repeat(" ", 65<<20)), "expands to more than 64 MB"},
		"deep.docx":   {buildDOCX(strings.Repeat("<w:r>", 1000)), "broken"},
		"deep.html":   {[]byte(strings.Repeat("<div>", 100000)), "broken"},
		"span.html":   {[]byte("<table><td colspan=3000 rowspan=3000>"), "too large"},
		"ragged.html": {[]byte("<table>" + strings.Repeat("<td>", 3000) + strings.Repeat("<tr>", 3000)), "too large"},
		"quotes.html": {[]byte(strings.Repeat("<blockquote>", 400) + strings.Repeat("x<br>", 20000)), "too large"},
		"photo.png":   {[]byte("\x89PNG\x00"), "binary"},
	} {
		_, err := readDocument(t.Context(), name, c.data)
		if !apperror.HasCode(err, errorcode.Invalid) || !strings.HasPrefix(err.Error(), name) || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%s returned %v, expected %q", name, err, c.cause)
		}
	}
}

func TestPDFPoolIsUsableAfterCancellation(t *testing.T) {
	requireReadable := func(text string) {
		if _, err := readDocument(t.Context(), "a.pdf", documenttest.BuildPDF(text)); err != nil {
			t.Fatal(err)
		}
	}
	requireReadable("before")
	slow := documenttest.BuildPDF(slices.Repeat([]string{strings.Repeat("A line of text.\n", 40)}, 5000)...)
	// There are more timeouts than maxPDFInstances, and they expire before, during and after instance startup.
	for _, timeout := range []time.Duration{0, time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 200 * time.Millisecond} {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		_, err := readDocument(ctx, "a.pdf", slow)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("after %v got %v", timeout, err)
		}
	}
	requireReadable("after")
}

func FuzzWord(f *testing.F) {
	f.Add(buildParagraph(`<w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>`+renderedBreakXML+buildTextRun("x")),
		`<w:abstractNum w:abstractNumId="0"><w:lvl><w:lvlText w:val="%1"/></w:lvl></w:abstractNum><w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>`)
	f.Fuzz(func(t *testing.T, body, numbering string) {
		doc, err := readDocument(t.Context(), "f.docx", documenttest.BuildDOCXFromParts(map[string]string{"document": "<w:body>" + body + "</w:body>", "numbering": numbering}))
		if err != nil {
			return
		}
		for page := 1; page <= doc.PageCount(); page++ {
			if start := doc.GetPageOffset(page); document.ParsePageMarker(doc.Text[start:]) != page || doc.FindPageAtOffset(start) != page {
				t.Fatalf("page %d has the wrong offset in %q", page, doc.Text)
			}
		}
	})
}
