package junban;

import it.sauronsoftware.cron4j.Predictor;
import it.sauronsoftware.cron4j.SchedulingPattern;
import java.time.ZoneId;
import java.util.Scanner;
import java.util.TimeZone;

/**
 * Reads lines of ZONE, PATTERN and a Unix time, with tabs between. For each it prints the next time, by the libraries
 * that Digdag gives a timezone and a cron> to, or else their error.
 */
public class Times {
    public static void main(String[] args) {
        for (Scanner in = new Scanner(System.in); in.hasNextLine(); ) {
            String[] fields = in.nextLine().split("\t");
            try {
                TimeZone zone = TimeZone.getTimeZone(ZoneId.of(fields[0]));
                TimeZone.setDefault(zone); // cron4j reads it too
                Predictor predictor = new Predictor(new SchedulingPattern(fields[1]), Long.parseLong(fields[2]) * 1000);
                predictor.setTimeZone(zone);
                System.out.println(predictor.nextMatchingTime() / 1000);
            } catch (RuntimeException e) {
                System.out.println(e);
            }
        }
    }
}
