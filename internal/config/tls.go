package config

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
)

// tlsFiles is where an upstream's TLS material came from.
type tlsFiles struct {
	ca, cert, key string
	// public is a digest of the certificates, private one of the key.
	public, private string
}

func (s *section) tls() (*tls.Config, tlsFiles) {
	if !s.has("ca_file") && !s.has("cert_file") && !s.has("key_file") {
		return nil, tlsFiles{}
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	caName, caPEM, haveCA := s.textFile("ca_file")
	certName, certPEM, haveCert := s.textFile("cert_file")
	keyName, keyPEM, haveKey := s.textFile("key_file")
	if s.meant("cert_file") != s.meant("key_file") {
		s.fault(max(s.at("cert_file"), s.at("key_file")), "a client certificate needs both cert_file and key_file; add the other")
	}

	var public []string
	if haveCA {
		authorities, err := certificates(caPEM)
		s.check("ca_file", err)
		config.RootCAs = x509.NewCertPool()
		for _, cert := range authorities {
			config.RootCAs.AddCert(cert)
			public = append(public, "ca", string(cert.Raw))
		}
	}
	if haveCert {
		chain, err := certificates(certPEM)
		s.check("cert_file", err)
		for _, cert := range chain {
			public = append(public, "cert", string(cert.Raw))
		}
		if err == nil && haveKey {
			pair, err := tls.X509KeyPair(certPEM, keyPEM)
			if err != nil {
				s.fault(s.at("key_file"), "key_file is not the private key of cert_file; give that key as PEM, with no passphrase")
			}
			config.Certificates = []tls.Certificate{pair}
		}
	}
	return config, tlsFiles{ca: caName, cert: certName, key: keyName, public: digest(public...), private: digest(string(keyPEM))}
}

// certificates refuses a damaged block where the standard library would skip
// it: a bundle that is half written must not replace a whole one.
func certificates(data []byte) ([]*x509.Certificate, error) {
	var found []*x509.Certificate
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		if cert, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			found = append(found, cert)
		}
	}
	switch begun := bytes.Count(data, []byte("-----BEGIN CERTIFICATE-----")); {
	case begun == 0:
		return nil, errors.New("holds no certificate; give a PEM file with a BEGIN CERTIFICATE line")
	case begun != len(found):
		return nil, errors.New("holds a certificate that is damaged or cut short; copy the PEM file again")
	}
	return found, nil
}
