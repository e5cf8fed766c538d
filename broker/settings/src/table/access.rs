//! The rows about encryption, logins and authorisation.

use super::{Setting, rows};
use crate::number::{HOUR, KIB, MIB, MINUTE, Number, SECOND};
use crate::shape::{Choice, Hidden, Kind, Switch, Text};

pub const STANDARD_AUTHORIZER: &str = "org.apache.kafka.metadata.authorizer.StandardAuthorizer";

rows! { ACCESS:
    /// Turns ACLs on. Without it they can be neither set nor listed, and every client may do anything.
    AUTHORIZER "authorizer.class.name": Text = Text::string(STANDARD_AUTHORIZER);

    /// The principals that no ACL restricts.
    SUPER_USERS "super.users": Text = Text::string("principals between semicolons, such as User:admin");

    /// Whether a resource that no ACL covers is open to all.
    ALLOW_IF_NO_ACL "allow.everyone.if.no.acl.found": Switch = Switch { default: false };

    /// A user to create at the start, unless it exists.
    FIRST_USER "bootstrap.user.name": Text = Text::string("a name");

    /// A file that holds that user's password, and is read only when the user is created.
    FIRST_PASSWORD_FILE "bootstrap.user.password.file": Text = Text::string("a path");

    /// How long the answer to a failed login is held back.
    FAILED_LOGIN_DELAY "connection.failed.authentication.delay.ms": Number =
        Number::int(100).max(MINUTE);

    /// The largest request before a login.
    MAX_LOGIN_BYTES "sasl.server.max.receive.size": Number = Number::int(64 * KIB).min(KIB).max(MIB);

    /// Whether HTTP is served over TLS, as the listener named `http`.
    HTTP_TLS "http.ssl.enable": Switch = Switch { default: false };

    /// The names with dots under which HTTP answers, beside the listeners' own; `*` is any.
    HTTP_HOSTS "http.allowed.hosts": Text = Text::list("a list of host names");
}

rows! { LISTENER:
    /// The form of the broker's key and certificates.
    KEYSTORE_TYPE "ssl.keystore.type": Choice =
        Choice::of(Kind::String, &["PEM"]).lacking("a JKS or PKCS12 store");

    /// A file with the broker's certificate, then its chain, and with its key unless that is given apart.
    KEYSTORE_FILE "ssl.keystore.location": Text = Text::string("a path");

    /// A file with the broker's private key, which must not be encrypted.
    KEY_FILE "ssl.key.location": Text = Text::string("a path");

    /// The certificate and its chain, in place of a file.
    KEYSTORE_CHAIN "ssl.keystore.certificate.chain": Hidden = Hidden("PEM text");

    /// The private key, in place of a file.
    KEYSTORE_KEY "ssl.keystore.key": Hidden = Hidden("PEM text");

    /// Whether clients show a certificate. A SASL_SSL listener and HTTP heed it only under their own name.
    CLIENT_AUTH "ssl.client.auth": Choice =
        Choice::of(Kind::String, &["none", "requested", "required"]);

    /// The form of the authorities that sign clients' certificates.
    TRUSTSTORE_TYPE "ssl.truststore.type": Choice =
        Choice::of(Kind::String, &["PEM"]).lacking("a JKS or PKCS12 store");

    /// A file with those authorities' certificates.
    TRUSTSTORE_FILE "ssl.truststore.location": Text = Text::string("a path");

    /// Those certificates, in place of a file.
    TRUSTSTORE_TEXT "ssl.truststore.certificates": Hidden = Hidden("PEM text");

    /// How a certificate's subject becomes a user's name.
    MAPPING_RULES "ssl.principal.mapping.rules": Text =
        Text::string("a list of DEFAULT and RULE:PATTERN/NAME/").or("DEFAULT");

    /// The versions of TLS that are offered.
    TLS_VERSIONS "ssl.enabled.protocols": Text =
        Text::list("TLSv1.2, TLSv1.3 or both").or("TLSv1.2,TLSv1.3");

    /// The ways to log in.
    MECHANISMS "sasl.enabled.mechanisms": Text =
        Text::list("a list of PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER")
            .or("SCRAM-SHA-256,SCRAM-SHA-512");

    /// For PLAIN, users beside the stored ones, each as an option `user_NAME="PASSWORD"`.
    JAAS "sasl.jaas.config": Hidden = Hidden("a JAAS entry");

    /// How long a login lasts before the client must repeat it; 0 is for as long as the connection.
    MAX_SESSION "connections.max.reauth.ms": Number = Number::long(0);

    /// Where the token issuer's public keys are.
    JWKS_URL "sasl.oauthbearer.jwks.endpoint.url": Text =
        Text::string("an https://, http:// or file:// URL");

    /// How often they are read again. A token with an unknown key brings that forward.
    JWKS_REFRESH "sasl.oauthbearer.jwks.endpoint.refresh.ms": Number = Number::long(HOUR).min(SECOND);

    /// The issuer that a token must name.
    ISSUER "sasl.oauthbearer.expected.issuer": Text = Text::string("the text of `iss`");

    /// Whether the issuer may be left unset, and so unchecked.
    ANY_ISSUER "sasl.oauthbearer.allow.unverified.issuer": Switch = Switch { default: false };

    /// The audiences of which a token must name one.
    AUDIENCES "sasl.oauthbearer.expected.audience": Text = Text::list("a list of texts of `aud`");

    /// Whether the audience may be left unset, and so unchecked.
    ANY_AUDIENCE "sasl.oauthbearer.allow.unverified.audience": Switch = Switch { default: false };

    /// The claim that names the user.
    USER_CLAIM "sasl.oauthbearer.sub.claim.name": Text = Text::string("a claim's name").or("sub");

    /// How far the issuer's clock may be from the broker's.
    CLOCK_SKEW "sasl.oauthbearer.clock.skew.seconds": Number = Number::int(30 * SECOND);
}
