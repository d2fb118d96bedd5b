package yamldoc

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\ufeff"

// Text returns a text file as UTF-8 with LF line ends and no byte-order mark.
// It reads UTF-16 and UTF-32 too. Its error is an *Error.
func Text(data []byte) ([]byte, error) {
	if wide := wideEncoding(data); wide != nil {
		decoded, err := wide.NewDecoder().Bytes(data)
		// The decoders replace what they cannot read, which shows on the way back.
		if err == nil {
			var again []byte
			if again, err = wide.NewEncoder().Bytes(decoded); !bytes.Equal(again, data) {
				decoded = nil
			}
		}
		if err != nil || decoded == nil {
			return nil, &Error{0, "it is cut short or is not text; save it as UTF-8"}
		}
		data = decoded
	}
	data = bytes.TrimLeft(data, byteOrderMark)
	if bytes.IndexByte(data, '\r') >= 0 {
		// CR CR LF is what converting a file to CRLF twice leaves.
		for _, end := range []string{"\r\r\n", "\r\n", "\r"} {
			data = bytes.ReplaceAll(data, []byte(end), []byte("\n"))
		}
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		line := 1
		for text := range bytes.Lines(data) {
			if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
				break
			}
			line++
		}
		return nil, &Error{line, "it is not UTF-8 text; save it as UTF-8"}
	}
	return data, nil
}

// wideEncoding goes by the byte-order mark, else by the zeros around a first ASCII character.
func wideEncoding(data []byte) encoding.Encoding {
	starts := func(prefix string) bool { return bytes.HasPrefix(data, []byte(prefix)) }
	switch {
	case len(data) < 2:
		return nil
	case starts("\xff\xfe\x00\x00"):
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case starts("\x00\x00\xfe\xff"):
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case starts("\xff\xfe"), data[0] != 0 && data[1] == 0:
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case starts("\xfe\xff"), data[0] == 0 && data[1] != 0:
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}
