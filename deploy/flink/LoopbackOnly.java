import java.io.IOException;
import java.util.Arrays;

/**
 * Runs another main class, which may then accept connections over loopback only. Beam listens on every interface
 * whatever it is told, asks for no password, and runs what it is sent.
 */
@SuppressWarnings("removal")
public class LoopbackOnly extends SecurityManager {
  public static void main(String[] arguments) throws Exception {
    System.setSecurityManager(new LoopbackOnly());
    Object rest = Arrays.copyOfRange(arguments, 1, arguments.length);
    Class.forName(arguments[0]).getMethod("main", String[].class).invoke(null, rest);
  }

  @Override
  public void checkAccept(String address, int port) {
    if (!address.startsWith("127.")) {
      // After any other kind of exception, Netty would stop listening altogether.
      raise(new IOException("Refused a connection from " + address));
    }
  }

  @SuppressWarnings("unchecked")
  private static <Unchecked extends Exception> void raise(Exception checked) throws Unchecked {
    throw (Unchecked) checked;
  }

  /** Netty's native sockets would accept without asking. Without them it uses Java's own. */
  @Override
  public void checkLink(String library) {
    if (library.contains("netty_transport_native")) {
      throw new UnsatisfiedLinkError(library);
    }
  }

  @Override
  public void checkPermission(java.security.Permission permission) {}

  @Override
  public void checkPermission(java.security.Permission permission, Object context) {}
}
